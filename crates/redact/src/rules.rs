use std::sync::OnceLock;

use crate::values::Indexes;
use crate::{Pattern, Secret, context, tokens};

/// What a redactor looks for at one moment. Adding a rule makes a new set.
#[derive(Default)]
pub(crate) struct Rules {
    pub secrets: Vec<Secret>,
    pub patterns: Vec<Pattern>,
    /// The built-in rules: token kinds, and credentials by their context.
    pub tokens: bool,
    /// Built at first use, so that adding many values one by one indexes them once.
    indexes: OnceLock<Indexes>,
}

impl Rules {
    pub fn changed(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut rules = Self {
            secrets: self.secrets.clone(),
            patterns: self.patterns.clone(),
            tokens: self.tokens,
            indexes: OnceLock::new(),
        };
        change(&mut rules);
        rules
    }

    pub fn is_empty(&self) -> bool {
        !self.tokens && self.secrets.is_empty() && self.patterns.is_empty()
    }

    pub fn indexes(&self) -> &Indexes {
        self.indexes.get_or_init(|| Indexes::new(&self.secrets))
    }

    /// Whether `text` is the start of something that these rules write. Only their own markers
    /// are spared, or text could smuggle a secret out as a marker's name.
    pub fn write_a_marker_starting(&self, text: &[u8]) -> bool {
        let secrets = self.secrets.iter().map(|secret| &secret.label);
        let patterns = self.patterns.iter().map(|pattern| &pattern.label);
        let built_in = self.tokens.then(|| tokens::labels().iter().chain(context::labels()));
        let mut labels = secrets.chain(patterns).chain(built_in.into_iter().flatten());
        labels.any(|label| label.replacement.as_bytes().starts_with(text))
    }
}
