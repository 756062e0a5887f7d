#[cfg(feature = "tokio")]
mod async_reader;
#[cfg(feature = "tokio")]
mod async_writer;
#[cfg(feature = "json")]
mod json;
#[cfg(feature = "tracing")]
mod log_writer;
mod writer;

#[cfg(feature = "tokio")]
pub use async_reader::AsyncReader;
#[cfg(feature = "tokio")]
pub use async_writer::AsyncWriter;
#[cfg(feature = "tracing")]
pub use log_writer::LogWriter;
pub use writer::Writer;

/// The most input that an adapter takes at once, which bounds the output that it buffers.
const CHUNK: usize = 64 * 1024;
