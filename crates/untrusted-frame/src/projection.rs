//! Fits many items into one budget, whole frames only.

use std::fmt;

use crate::attribution::labelled_line;
use crate::{Attribution, Budget, Framer, Untrusted};

/// Who gets room first. Items of one priority keep the order they were given in.
///
/// The caller sets it. Never let an item's author choose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Gets what is left.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Before normal items.
    High,
    /// Its body comes even before the pointers to other items.
    Urgent,
}

/// Something to show, named by the caller's own `id`, which is never printed.
#[derive(Clone)]
#[must_use]
pub struct Item<'a, Id> {
    id: Id,
    priority: Priority,
    /// A note, or the pointer that stands in for a body.
    line: String,
    framed: Option<(Attribution, &'a str)>,
}

/// The result of [`Framer::project`]. Each item's id is in exactly one of the three lists, in the order of the text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Projection<Id> {
    /// The text for the prompt. It never costs more than the budget, unless it is empty.
    pub text: String,
    /// Notes and bodies that are shown in full.
    pub shown: Vec<Id>,
    /// Bodies that were replaced by their pointers.
    pub pointed_to: Vec<Id>,
    /// Items with no room even for one line. The last line of the text counts them.
    pub left_out: Vec<Id>,
}

impl<'a, Id> Item<'a, Id> {
    /// One line of the caller's own words, shown outside any frame and before every body.
    ///
    /// # Security
    ///
    /// The line is escaped, so it cannot forge a frame, but the model takes its words as the caller's.
    pub fn note(id: Id, text: &str) -> Self {
        Self { id, priority: Priority::Normal, line: labelled_line("note", text), framed: None }
    }

    /// A body to frame. If it does not fit, `pointer` is shown: the caller's own words on how to get it.
    pub fn framed(
        id: Id,
        attribution: Attribution,
        body: &'a Untrusted<impl AsRef<str>>,
        pointer: &str,
    ) -> Self {
        let body = body.danger_raw().as_ref();
        let line = labelled_line(&format!("omitted: {} bytes", body.len()), pointer);
        Self { id, priority: Priority::Normal, line, framed: Some((attribution, body)) }
    }

    /// Replaces [`Priority::Normal`].
    pub fn priority(mut self, priority: Priority) -> Self {
        self.priority = priority;
        self
    }
}

impl<Id: fmt::Debug> fmt::Debug for Item<'_, Id> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Item")
            .field("id", &self.id)
            .field("priority", &self.priority)
            .finish_non_exhaustive()
    }
}

impl Framer {
    /// Shows as many of `items` as `budget` allows. Room goes, by priority within each step, to:
    ///
    /// 1. notes;
    /// 2. a pointer for each urgent item, then their bodies;
    /// 3. a pointer for each other item, then their bodies.
    ///
    /// Where a step's pointers cannot all fit, its items take a frame or else a pointer in turn. A last line counts
    /// those that got neither, and ends with `pointer_to_all`: the caller's own words on how to list everything.
    pub fn project<'a, Id>(
        &self,
        items: impl IntoIterator<Item = Item<'a, Id>>,
        budget: &Budget<'_>,
        pointer_to_all: &str,
    ) -> Projection<Id> {
        let mut items: Vec<_> = items.into_iter().collect();
        items.sort_by_key(|item| (item.framed.is_some(), std::cmp::Reverse(item.priority)));
        let offers: Vec<_> = items.iter().map(|item| self.offer(item, budget)).collect();
        let count_line =
            |count: usize| labelled_line(&format!("not shown: {count} more"), pointer_to_all);

        let mut room = budget.limit();
        let (text, forms) = loop {
            let mut forms = allocate(&offers, room);
            if forms.contains(&Form::Absent) {
                forms =
                    allocate(&offers, room.saturating_sub(budget.cost(&count_line(offers.len()))));
            }
            let pieces =
                || offers.iter().zip(&forms).filter_map(|(offer, &form)| offer.piece(form));
            let mut text: String = pieces().map(|piece| piece.text.as_str()).collect();
            let absent = offers.len() - pieces().count();
            if absent > 0 {
                text += &count_line(absent);
            }
            // A token counter may charge more for the whole than for its pieces.
            match budget.cost(&text).saturating_sub(budget.limit()) {
                0 => break (text, forms),
                _ if room == 0 || absent == offers.len() => {
                    break (String::new(), vec![Form::Absent; offers.len()]);
                }
                excess => room = room.saturating_sub(excess.max((budget.limit() - room) / 2)),
            }
        };

        let mut projection =
            Projection { text, shown: Vec::new(), pointed_to: Vec::new(), left_out: Vec::new() };
        for (item, form) in items.into_iter().zip(forms) {
            match form {
                Form::Whole => projection.shown.push(item.id),
                Form::Pointer => projection.pointed_to.push(item.id),
                Form::Absent => projection.left_out.push(item.id),
            }
        }
        projection
    }

    fn offer<Id>(&self, item: &Item<'_, Id>, budget: &Budget<'_>) -> Offer {
        let piece = |text: String| Some(Piece { cost: budget.cost(&text), text });
        let line = piece(item.line.clone());
        let Some((attribution, body)) = &item.framed else {
            return Offer { step: Step::Notes, whole: line, pointer: None };
        };
        Offer {
            step: if item.priority == Priority::Urgent { Step::Urgent } else { Step::Rest },
            whole: if body.len() <= budget.max_body_bytes() {
                piece(self.render(attribution, body))
            } else {
                None
            },
            pointer: line,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Notes,
    Urgent,
    Rest,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Whole,
    Pointer,
    Absent,
}

struct Piece {
    text: String,
    cost: usize,
}

/// The forms that one item can take.
struct Offer {
    step: Step,
    whole: Option<Piece>,
    pointer: Option<Piece>,
}

impl Offer {
    fn piece(&self, form: Form) -> Option<&Piece> {
        match form {
            Form::Whole => self.whole.as_ref(),
            Form::Pointer => self.pointer.as_ref(),
            Form::Absent => None,
        }
    }

    fn least_cost(&self) -> usize {
        self.whole.iter().chain(&self.pointer).map(|piece| piece.cost).min().unwrap_or(0)
    }
}

fn allocate(offers: &[Offer], mut room: usize) -> Vec<Form> {
    let mut forms = Vec::with_capacity(offers.len());
    for step in offers.chunk_by(|a, b| a.step == b.step) {
        let least = step.iter().map(Offer::least_cost).fold(0, usize::saturating_add);
        let mut reserved = if least <= room { least } else { 0 };
        for offer in step {
            reserved = reserved.saturating_sub(offer.least_cost());
            let fits =
                |form: &Form| offer.piece(*form).is_some_and(|piece| piece.cost <= room - reserved);
            let form = [Form::Whole, Form::Pointer].into_iter().find(fits).unwrap_or(Form::Absent);
            room -= offer.piece(form).map_or(0, |piece| piece.cost);
            forms.push(form);
        }
    }
    forms
}
