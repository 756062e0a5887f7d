//! `init tunnel PROXY_PORT HOST PORT` joins its input and output to a CONNECT tunnel through the
//! proxy on the sandbox's loopback. ssh runs it as its `ProxyCommand`, so that no `nc` is needed.

use core::convert::Infallible;
use core::ffi::CStr;

use crate::sys::{self, Fd, Result};

const MAX_REPLY_HEAD_BYTES: usize = 4096;

pub fn run(proxy_port: &CStr, host: &CStr, port: &CStr) -> Result<Infallible> {
    let proxy_port = proxy_port.to_str().ok().and_then(|port| port.parse().ok());
    let (host, port) = (host.to_bytes(), port.to_bytes());
    if !host.iter().chain(port).all(u8::is_ascii_graphic) {
        return Err(sys::EINVAL);
    }
    let proxy = sys::tcp_socket(sys::AF_INET)?;
    proxy.connect_to_loopback(proxy_port.ok_or(sys::EINVAL)?)?;
    let (open, close): (&[u8], &[u8]) =
        if host.contains(&b':') { (b"[", b"]:") } else { (b"", b":") };
    for before in [&b"CONNECT "[..], b" HTTP/1.1\r\nHost: "] {
        [before, open, host, close, port].iter().try_for_each(|part| proxy.write_all(part))?;
    }
    proxy.write_all(b"\r\n\r\n")?;
    expect_success(&proxy)?;

    // One process a direction, so that a full buffer one way never stalls the other.
    let Some(uploader) = sys::fork()? else {
        drop(Fd::inherited(1));
        copy(&Fd::inherited(0), &proxy)?;
        proxy.shutdown_writing()?;
        sys::exit(0)
    };
    let downloaded = copy(&proxy, &Fd::inherited(1));
    sys::kill(uploader, sys::SIGKILL);
    downloaded?;
    sys::exit(0)
}

/// Reads the reply a byte at a time, so as to take nothing that the server sends after it.
fn expect_success(proxy: &Fd) -> Result<()> {
    let (mut head, mut length) = ([0; MAX_REPLY_HEAD_BYTES], 0);
    while !head[..length].ends_with(b"\r\n\r\n") {
        if proxy.read(head.get_mut(length..=length).ok_or(sys::EINVAL)?)? == 0 {
            return Err(sys::EINVAL);
        }
        length += 1;
    }
    if head[8..].starts_with(b" 200") {
        return Ok(());
    }
    Fd::inherited(2).write_all(b"fumehood: the sandbox's proxy refused this connection\n")?;
    Err(sys::EACCES)
}

fn copy(from: &Fd, to: &Fd) -> Result<()> {
    let mut buffer = [0; 65536];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length])?,
        }
    }
}
