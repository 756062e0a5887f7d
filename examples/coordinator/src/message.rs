//! A stored message, and its frame.

use clap::ValueEnum;
use fumehood::frame::{Attribution, Untrusted};
use rusqlite::Row;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::address::Address;

/// An enum that is the same lower-case word on the command line, in JSON and in the store.
macro_rules! words {
    ($name:ident { $($variant:ident = $word:literal),+ }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "lowercase")]
        #[schemars(inline)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }

        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                self.word().to_sql()
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                Self::from_str(value.as_str()?, false).map_err(|_| FromSqlError::InvalidType)
            }
        }
    };
}

words!(Kind {
    Note = "note",
    Question = "question",
    Request = "request",
    Answer = "answer",
    Decision = "decision",
    Handoff = "handoff"
});
words!(Obligation { None = "none", Acknowledge = "acknowledge", Reply = "reply" });

impl Kind {
    pub fn usual_obligation(self) -> Obligation {
        match self {
            Self::Question | Self::Request => Obligation::Reply,
            Self::Handoff => Obligation::Acknowledge,
            Self::Note | Self::Answer | Self::Decision => Obligation::None,
        }
    }
}

/// Everything about a message that its sender chose, but the recipients.
#[derive(PartialEq)]
pub struct Content {
    pub kind: Kind,
    pub obligation: Obligation,
    pub subject: Untrusted<String>,
    pub body: Untrusted<String>,
    pub artifacts: Untrusted<Vec<String>>,
    pub in_reply_to: Option<String>,
}

pub struct Message {
    pub number: i64,
    pub id: String,
    pub sender: Address,
    pub content: Content,
}

impl Content {
    pub fn plain(kind: Kind, subject: String, body: String) -> Self {
        Self {
            kind,
            obligation: kind.usual_obligation(),
            subject: subject.into(),
            body: body.into(),
            artifacts: Untrusted::default(),
            in_reply_to: None,
        }
    }
}

impl Message {
    pub const COLUMNS: &str =
        "number, id, sender, kind, obligation, subject, body, artifacts, in_reply_to";

    pub fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        let artifacts: Vec<String> = serde_json::from_str(&row.get::<_, String>(7)?)
            .map_err(|_| FromSqlError::InvalidType)?;
        let content = Content {
            kind: row.get(3)?,
            obligation: row.get(4)?,
            subject: row.get::<_, String>(5)?.into(),
            body: row.get::<_, String>(6)?.into(),
            artifacts: artifacts.into(),
            in_reply_to: row.get(8)?,
        };
        Ok(Self { number: row.get(0)?, id: row.get(1)?, sender: row.get(2)?, content })
    }

    pub fn attribution(&self) -> Attribution {
        let content = &self.content;
        let mut header = Attribution::new("another agent")
            .with("sender", self.sender.as_str())
            .with("id", &self.id)
            .with("kind", content.kind.word())
            .with("obligation", content.obligation.word());
        if let Some(original) = &content.in_reply_to {
            header = header.with("in-reply-to", original);
        }
        let header = header.with("subject", content.subject.danger_raw());
        let artifacts = content.artifacts.danger_raw().iter();
        artifacts.fold(header, |header, artifact| header.with("artifact", artifact))
    }
}
