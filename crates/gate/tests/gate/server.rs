use std::convert::Infallible;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use http::Response;

fn status(mut stream: &TcpStream, patience: Duration) -> io::Result<String> {
    let mut start = [0; 12];
    stream.set_read_timeout(Some(patience))?;
    stream.read_exact(&mut start)?;
    Ok(String::from_utf8_lossy(&start[9..]).into())
}

#[test]
fn connections_past_the_cap_wait_and_an_oversized_head_is_refused() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let service = tower::service_fn(async |_| Ok::<_, Infallible>(Response::new(String::new())));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    thread::spawn(move || {
        runtime.block_on(async {
            fumehood_gate::serve(listener.try_into().unwrap(), service, 2).await
        });
    });
    let ask = |padding: usize| {
        let mut stream = TcpStream::connect(address).unwrap();
        let head = format!("GET / HTTP/1.1\r\nx: {}\r\n\r\n", "x".repeat(padding));
        // A refusal can come before the whole head is sent.
        let _ = stream.write_all(head.as_bytes());
        stream
    };
    let patience = Duration::from_secs(20);
    assert_eq!(status(&ask(200_000), patience).unwrap(), "431");

    let [first, second, third] = [(); 3].map(|()| ask(1));
    assert_eq!([&first, &second].map(|stream| status(stream, patience).unwrap()), ["200"; 2]);
    assert!(status(&third, Duration::from_millis(200)).is_err());
    drop(first);
    assert_eq!(status(&third, patience).unwrap(), "200");
}
