//! The settings that tools take from variables.

use super::{Carried, Carrier};
use crate::settings::filter::Filter;
use crate::settings::tools::Tool;

impl Carrier<'_> {
    pub(super) fn add_variables(
        &self,
        tool: &Tool,
        carried: &mut Carried,
        is_given: &dyn Fn(&str) -> bool,
    ) {
        for (name, value) in self.caller.text_variables().filter(|(name, _)| !is_given(name)) {
            let key = tool.prefixes.iter().find_map(|prefix| {
                let (start, key) = name.split_at_checked(prefix.len())?;
                start.eq_ignore_ascii_case(prefix).then_some(key)
            });
            let (shown, is_missed) = if let Some(key) = key {
                let mut filter = Filter::for_variables(self.keys, &tool.keys);
                (filter.value(key, value), !filter.left_out.is_empty())
            } else if tool.variables.split_whitespace().any(|listed| listed == name) {
                let shown = self.keys.plain(value);
                let is_missed = shown.is_none();
                (shown, is_missed)
            } else {
                continue;
            };
            carried.variables.extend(shown.map(|shown| (name.into(), shown.into())));
            let name = is_missed.then(|| name.escape_debug().to_string());
            carried.leave_out("variables".into(), name);
        }
    }
}
