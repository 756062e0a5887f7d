use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use secrecy::zeroize::Zeroizing;

use crate::rules::Rules;
use crate::scan::{Scan, Text};
use crate::{Finding, Redactor};

/// Input is searched in slices that stay in the processor's cache.
const SLICE: usize = 64 * 1024;
/// Below this length, the buffer's used-up start is not worth removing.
const TIDY_FROM: usize = 2048;
/// Below this many held bytes, searching them again at every push costs nothing to speak of.
const DEFER_FROM: usize = 512;

/// Redacts input that arrives in pieces. The output is the same however the input is cut.
///
/// Only what could be the start of a secret is held back. Call [`finish`](Self::finish) at the
/// end: dropping a stream wipes what it holds.
///
/// ```
/// use fumehood_redact::{Redactor, Secret};
///
/// let mut stream = Redactor::new().with_secret(Secret::new("PW", "correct-horse")?).stream();
/// let mut out = Vec::new();
/// stream.push(b"it is corr", &mut out);
/// assert_eq!(out, b"it is ");
/// stream.push(b"ect-horse", &mut out);
/// stream.finish(&mut out);
/// assert_eq!(out, b"it is [REDACTED:PW]");
/// # Ok::<(), fumehood_redact::Error>(())
/// ```
pub struct Stream {
    redactor: Redactor,
    rules: Arc<Rules>,
    scan: Scan,
    buffer: Zeroizing<Vec<u8>>,
    /// How many bytes at the buffer's end have not been searched.
    deferred: usize,
    findings: Option<Vec<Finding>>,
}

impl Stream {
    /// The most bytes that a stream ever holds back.
    pub const MAX_HELD: usize = 64 * 1024;
    /// How long a terminal's output should be idle before [`release`](Self::release) is called.
    pub const TERMINAL_IDLE: Duration = Duration::from_millis(30);

    pub(crate) fn new(redactor: Redactor) -> Self {
        let (rules, scan, buffer) = (redactor.rules(), Scan::default(), Zeroizing::default());
        Self { redactor, rules, scan, buffer, deferred: 0, findings: None }
    }

    /// Keeps findings until [`take_findings`](Self::take_findings) is called.
    #[must_use]
    pub fn record_findings(mut self) -> Self {
        self.findings.get_or_insert_default();
        self
    }

    /// Takes the next piece of input, and appends to `out` all that is now safe to show.
    pub fn push(&mut self, input: &[u8], out: &mut Vec<u8>) {
        for slice in input.chunks(SLICE) {
            let held = self.held();
            self.append(slice);
            // A long token that comes a byte at a time would be read again for every byte.
            self.deferred += slice.len();
            let can_wait = held >= DEFER_FROM && self.deferred < held / 8;
            if !(can_wait && slice.iter().all(u8::is_ascii_alphanumeric)) {
                self.advance(false, out);
            }
        }
    }

    /// Shows what is held, and masks the rest of a secret if it follows. This is for a terminal
    /// that has been idle for [`TERMINAL_IDLE`](Self::TERMINAL_IDLE), so that typing echoes.
    ///
    /// # Security
    ///
    /// What is held is masked if it would be at the end of input. Otherwise it is shown, and it
    /// may be the start of a secret. The output then depends on timing.
    pub fn release(&mut self, out: &mut Vec<u8>) {
        self.advance(false, out);
        if self.held() > 0 {
            self.scan.release(&self.rules, &self.buffer, out, self.findings.as_mut());
        }
    }

    /// Ends the input, and appends the rest of the output. A later push starts a new input.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        self.advance(true, out);
        self.scan = Scan::default();
        self.buffer.clear();
    }

    /// How many bytes have been pushed but neither written nor masked.
    pub fn held(&self) -> usize {
        self.buffer.len() - self.scan.written()
    }

    /// The findings completed since the last call, if they are being
    /// [recorded](Self::record_findings).
    pub fn take_findings(&mut self) -> Vec<Finding> {
        self.findings.as_mut().map(std::mem::take).unwrap_or_default()
    }

    fn advance(&mut self, complete: bool, out: &mut Vec<u8>) {
        let rules = self.redactor.rules();
        if !Arc::ptr_eq(&rules, &self.rules) {
            self.rules = rules;
            self.scan.recheck_values();
        }
        let text = Text { bytes: &self.buffer, complete: complete || self.rules.is_empty() };
        let settled = self.scan.search(&self.rules, text);
        self.scan.write(&self.rules, text, settled, out, self.findings.as_mut());
        let closed = self.scan.close(settled);
        if let Some(findings) = &mut self.findings {
            findings.extend(closed);
        }
        self.deferred = 0;
        if self.buffer.len() >= TIDY_FROM {
            let count = self.scan.forget();
            self.buffer.drain(..count);
        }
    }

    fn append(&mut self, slice: &[u8]) {
        let needed = self.buffer.len() + slice.len();
        if needed > self.buffer.capacity() {
            // Growing in place could leave an unwiped copy behind.
            let mut larger = Zeroizing::new(Vec::with_capacity(needed.next_power_of_two()));
            larger.extend_from_slice(&self.buffer);
            self.buffer = larger;
        }
        self.buffer.extend_from_slice(slice);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("redactor", &self.redactor)
            .field("held", &self.held())
            .finish_non_exhaustive()
    }
}
