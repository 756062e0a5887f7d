//! The first process of a sandbox. It is static and uses no libc, so it runs in any root and holds
//! nothing of the caller's.
//!
//! It is already confined like any command when it starts. It serves requests on the control socket
//! (descriptor 0), forks one subreaper for each command, and ends everything when that socket closes.
//! As a container's entry point it is given `join`, and connects that socket itself.
#![no_std]
#![no_main]
#![deny(unsafe_code, clippy::undocumented_unsafe_blocks)]

mod exec;
#[allow(unsafe_code)]
mod runtime;
mod serve;
mod subreaper;
#[allow(unsafe_code)]
mod sys;
mod tree;
mod tunnel;
#[allow(dead_code, reason = "the caller uses the other half")]
mod wire;

use core::convert::Infallible;
use core::ffi::CStr;

fn main(arguments: &[&CStr]) -> sys::Result<Infallible> {
    match arguments {
        [_] => serve::run(),
        [_, verb] if *verb == c"join" => {
            sys::connect_seqpacket(wire::CONTROL_SOCKET)?.dup3(0)?;
            serve::run()
        }
        [_, verb, proxy_port, host, port] if *verb == c"tunnel" => {
            tunnel::run(proxy_port, host, port)
        }
        _ => Err(sys::EINVAL),
    }
}
