use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use regex_automata::Anchored;
use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::primitives::StateID;
use regex_automata::util::{start, syntax};

use crate::finding::Label;
use crate::read::is_continuation;
use crate::scan::{Hit, Text, Verdict, WINDOW, Walk};
use crate::{Encoding, Error, Kind, marker};

const MAX_AUTOMATON_BYTES: usize = 4 << 20;
/// An attempt notes its state at every position that is a multiple of this.
const CHECKPOINT: usize = 16;

/// A regular expression whose matches are masked.
///
/// The syntax is the `regex` crate's, without Unicode classes: `\w`, `\b` and `(?i)` know ASCII
/// only, and `^` and `$` match at each line. A pattern sees the bytes as they are, not decoded.
/// An attempt that is still undecided after 48 KiB is masked that far.
///
/// ```
/// use fumehood_redact::{Pattern, Redactor};
///
/// let redactor = Redactor::new().with_pattern(Pattern::new("acme", r"\bacme_[0-9a-f]{8,}")?);
/// assert_eq!(redactor.redact("use acme_0123abcd."), "use [REDACTED:acme].");
/// # Ok::<(), fumehood_redact::Error>(())
/// ```
///
/// # Security
///
/// A compiled pattern is not wiped on drop. Give a known value as a [`Secret`](crate::Secret).
#[derive(Clone)]
pub struct Pattern {
    pub(crate) label: Arc<Label>,
    automaton: Arc<dense::DFA<Vec<u32>>>,
    first_bytes: Arc<[bool; 256]>,
}

impl Pattern {
    /// Compiles `regex`. The name is 1 to 128 letters, digits, `_`, `-` or `.`.
    pub fn new(name: &str, regex: &str) -> Result<Self, Error> {
        marker::check_name(name)?;
        let refuse = |reason| Error::InvalidPattern { name: name.to_owned(), reason };
        let limit = Some(MAX_AUTOMATON_BYTES);
        let automaton = dense::Builder::new()
            .syntax(syntax::Config::new().unicode(false).utf8(false).multi_line(true).crlf(true))
            .thompson(thompson::Config::new().utf8(false).nfa_size_limit(limit))
            .configure(
                dense::Config::new()
                    .start_kind(StartKind::Anchored)
                    .accelerate(false)
                    .dfa_size_limit(limit)
                    .determinize_size_limit(limit),
            )
            .build(regex)
            .map_err(|error| refuse(root_cause(&error)))?;
        if automaton.has_empty() {
            return Err(refuse("it matches empty text".to_owned()));
        }
        let befores = [None, Some(b'\n'), Some(b'\r'), Some(b'a'), Some(b' ')];
        let starts = befores.map(|before| start_state(&automaton, before));
        let first_bytes = std::array::from_fn(|byte| {
            let survives =
                |&state| !automaton.is_dead_state(automaton.next_state(state, byte as u8));
            !is_continuation(byte as u8) && starts.iter().any(survives)
        });
        let label = Label::new(name, Kind::Pattern);
        Ok(Self { label, automaton: Arc::new(automaton), first_bytes: Arc::new(first_bytes) })
    }

    /// The name that its marker and findings show.
    pub fn name(&self) -> &str {
        &self.label.name
    }

    pub(crate) fn search(&self, text: Text<'_>, walk: &mut Walk<'_>) {
        let mut attempts = Attempts::default();
        while let Some(rest) = text.bytes.get(walk.next..walk.hold)
            && let Some(skip) = rest.iter().position(|&byte| self.first_bytes[usize::from(byte)])
        {
            let anchor = walk.next + skip;
            walk.record(anchor, self.examine(text, anchor, &mut attempts));
        }
    }

    fn examine(&self, text: Text<'_>, anchor: usize, attempts: &mut Attempts) -> Verdict {
        let (automaton, bytes) = (&*self.automaton, text.window(anchor));
        let mut state = start_state(automaton, bytes[..anchor].last().copied());
        let mut end = None;
        attempts.begin(anchor);
        let died = (anchor..bytes.len()).any(|at| {
            state = automaton.next_state(state, bytes[at]);
            // A match shows one byte late.
            if automaton.is_match_state(state) {
                end = Some(at);
                attempts.current.clear();
                return false;
            }
            automaton.is_dead_state(state) || (at % CHECKPOINT == 0 && attempts.repeats(at, state))
        });
        if died {
            attempts.failed.extend(attempts.current.drain(..));
        } else if text.may_grow(anchor) && self.may_go_on(state) {
            return Verdict::Wait { hold: anchor };
        } else if bytes.len() == anchor + WINDOW && self.may_go_on(state)
            || automaton.is_match_state(automaton.next_eoi_state(state))
        {
            end = Some(bytes.len());
        }
        let Some(mut end) = end else { return Verdict::Nothing };
        end += bytes[end..].iter().take(3).take_while(|&&byte| is_continuation(byte)).count();
        if end == bytes.len() && text.may_grow(anchor) {
            return Verdict::Wait { hold: anchor };
        }
        let hit = Hit { start: anchor, end, label: self.label.clone(), encoding: Encoding::Plain };
        Verdict::Found { hit, resume: end }
    }

    fn may_go_on(&self, state: StateID) -> bool {
        let automaton = &*self.automaton;
        (0..=u8::MAX).any(|byte| !automaton.is_dead_state(automaton.next_state(state, byte)))
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pattern").field("name", &self.name()).finish_non_exhaustive()
    }
}

/// An attempt that reaches a state in which an earlier one failed, at the same position, will fail
/// too. Stopping there keeps `\w+@` linear on a long word.
#[derive(Default)]
struct Attempts {
    failed: HashSet<(usize, StateID)>,
    current: Vec<(usize, StateID)>,
    tidied_at: usize,
}

impl Attempts {
    fn begin(&mut self, anchor: usize) {
        self.current.clear();
        if anchor >= self.tidied_at + WINDOW {
            self.failed.retain(|&(at, _)| at >= anchor);
            self.tidied_at = anchor;
        }
    }

    fn repeats(&mut self, at: usize, state: StateID) -> bool {
        self.current.push((at, state));
        self.failed.contains(&(at, state))
    }
}

fn start_state(automaton: &dense::DFA<Vec<u32>>, before: Option<u8>) -> StateID {
    let config = start::Config::new().anchored(Anchored::Yes).look_behind(before);
    automaton.start_state(&config).expect("the automaton is anchored and has no quit bytes")
}

/// The last line of the innermost error: the lines before it quote the pattern.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    root.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
}
