//! The stream behind other crates' traits.

use std::io::{self, Write};

use crate::check::knowing;

const VALUE: &str = "correct-horse";

/// Takes one byte at a time, and fails every third call.
#[derive(Default)]
struct Flaky {
    calls: usize,
    taken: Vec<u8>,
}

impl Write for Flaky {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.calls += 1;
        if self.calls.is_multiple_of(3) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        self.taken.write(&bytes[..1])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn flush_does_not_give_up_a_prefix_but_drop_does() {
    let mut out = Vec::new();
    let mut writer = knowing(VALUE).writer(&mut out);
    for piece in ["a corr", "ect-horse b corr"] {
        writer.write_all(piece.as_bytes()).unwrap();
        writer.flush().unwrap();
    }
    drop(writer);
    assert_eq!(out, b"a [REDACTED:K] b corr");
}

#[test]
fn writer_loses_and_repeats_nothing_when_the_inner_writer_fails() {
    let mut writer = knowing(VALUE).writer(Flaky::default());
    for piece in ["one correct", "-horse two", "!"] {
        while writer.write(piece.as_bytes()).is_err() {}
    }
    while writer.flush().is_err() {}
    assert_eq!(writer.finish().unwrap().taken, b"one [REDACTED:K] two!");
}

#[cfg(feature = "json")]
#[test]
fn json_members_are_masked_by_their_names() {
    use serde_json::json;

    let document = |secret: &str| json!({"password": secret, "env": [{"name": "DB_PASSWORD", "value": secret}], "user": "ada1"});
    let mut value = document("hunter2!");
    assert!(fumehood_redact::Redactor::new().redact_json(&mut value));
    assert_eq!(value, document("[REDACTED:password]"));
}

#[cfg(feature = "json")]
#[test]
fn json_strings_keys_and_numbers_are_masked() {
    use serde_json::json;

    let pin = fumehood_redact::Secret::new("PIN", "12345678").unwrap();
    let redactor = knowing(VALUE).with_secret(pin).with_token_kinds();
    let aws = crate::samples::alnum(&mut fastrand::Rng::with_seed(12), 40);
    let mut value = json!({
        "list": [{"deep": "a correct-horse"}, 12345678, 7, null],
        "correct-horse": 1,
        "correct-hors": 2,
        "SecretAccessKey": aws,
    });
    assert!(redactor.redact_json(&mut value));
    assert_eq!(value["list"], json!([{"deep": "a [REDACTED:K]"}, "[REDACTED:PIN]", 7, null]));
    assert_eq!(value["SecretAccessKey"], "[REDACTED:aws-secret-key]");
    assert!(value["[REDACTED:K]"].is_number() && value["[REDACTED:K] 2"].is_number());
    assert!(!redactor.redact_json(&mut value));
}

#[cfg(feature = "tracing")]
#[test]
fn log_events_are_masked() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let writer = knowing(VALUE).log_writer(file.reopen().unwrap());
    let subscriber = tracing_subscriber::fmt().without_time().with_writer(writer).finish();
    tracing::subscriber::with_default(subscriber, || tracing::info!(key = VALUE, "got {VALUE}"));
    let log = std::fs::read_to_string(file.path()).unwrap();
    assert!(log.ends_with("got [REDACTED:K] key=\"[REDACTED:K]\"\n"), "{log}");
}

#[cfg(feature = "tokio")]
mod asynchronous {
    use std::time::Duration;

    use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, duplex};
    use tokio::time::timeout;

    use super::{VALUE, knowing};

    /// What can be read within `millis` of the paused clock.
    async fn read_for(reader: &mut (impl AsyncRead + Unpin), millis: u64) -> String {
        let mut out = Vec::new();
        let _ = timeout(Duration::from_millis(millis), reader.read_to_end(&mut out)).await;
        String::from_utf8(out).unwrap()
    }

    #[tokio::test]
    async fn async_writer_masks_through_a_narrow_pipe() {
        let (near, mut far) = duplex(3);
        let mut writer = knowing(VALUE).async_writer(near);
        let write = async {
            writer.write_all(b"a correct").await?;
            writer.write_all(b"-horse b corr").await?;
            writer.shutdown().await
        };
        let mut out = String::new();
        tokio::try_join!(write, far.read_to_string(&mut out)).unwrap();
        assert_eq!(out, "a [REDACTED:K] b corr");
    }

    #[tokio::test(start_paused = true)]
    async fn only_terminal_mode_uses_time() {
        let (mut near, far) = duplex(64);
        let mut reader = knowing(VALUE).async_reader(far);
        near.write_all(b"$ corr").await.unwrap();
        assert_eq!(read_for(&mut reader, 60_000).await, "$ ");

        let mut reader = reader.terminal();
        assert_eq!(read_for(&mut reader, 29).await, "");
        assert_eq!(read_for(&mut reader, 2).await, "corr");
        near.write_all(b"ect-horse co").await.unwrap();
        drop(near);
        assert_eq!(read_for(&mut reader, 1).await, "[REDACTED:K] co");
    }
}
