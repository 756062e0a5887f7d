use tracing_core::Metadata;
use tracing_subscriber::fmt::MakeWriter;

use crate::{Redactor, Writer};

/// Redacts each event that a `tracing-subscriber` formatter writes. Needs the `tracing` feature.
///
/// ```
/// use fumehood_redact::{Redactor, Secret};
///
/// let redactor = Redactor::new();
/// tracing_subscriber::fmt().with_writer(redactor.log_writer(std::io::stderr)).init();
/// // A secret that is added later is masked from then on.
/// redactor.add_secret(Secret::new("PW", "correct-horse")?);
/// # Ok::<(), fumehood_redact::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct LogWriter<M> {
    redactor: Redactor,
    inner: M,
}

impl Redactor {
    /// Wraps a `tracing-subscriber` writer so that events are redacted. Needs the `tracing` feature.
    pub fn log_writer<M: for<'a> MakeWriter<'a>>(&self, inner: M) -> LogWriter<M> {
        LogWriter { redactor: self.clone(), inner }
    }
}

impl<'a, M: MakeWriter<'a>> MakeWriter<'a> for LogWriter<M> {
    type Writer = Writer<M::Writer>;

    fn make_writer(&'a self) -> Self::Writer {
        self.redactor.writer(self.inner.make_writer())
    }

    fn make_writer_for(&'a self, metadata: &Metadata<'_>) -> Self::Writer {
        self.redactor.writer(self.inner.make_writer_for(metadata))
    }
}
