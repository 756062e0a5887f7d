//! Breaks text that a tokenizer could take for one of a chat template's control tokens.

/// Goes after a token's opening bracket. It is visible, and Unicode normalization keeps it.
const BREAK: char = '·';

/// Longer than any control token, and the bound on work at each bracket.
const MAX_NAME_BYTES: usize = 64;

/// Names of `<name>` and `</name>` tokens, where `*` is any text.
/// Matching every name would spoil `Vec<T>`, `vector<size_t>` and all HTML.
const ANGLE_NAMES: &[&str] = &[
    "s",
    "bos",
    "eos",
    "sop",
    "eop",
    "eot",
    "eod",
    "pad",
    "unk",
    "SYS",
    "think",
    "start_*",
    "end_*",
    "begin_*",
    "*_start",
    "*_end",
    "tool_*",
    "fim_*",
    "extra_id_*",
    "SPECIAL_*",
    "*_TOKEN",
    "seed:*",
    "*:tool_call",
];

/// Names of `[NAME]` and `[/NAME]` tokens. Matching every name would spoil `[INFO]` and `buffer[MAX_LEN]`.
const SQUARE_NAMES: &[&str] = &[
    "INST",
    "SYS",
    "SYSTEM_PROMPT",
    "THINK",
    "ARGS",
    "CALL_ID",
    "gMASK",
    "sMASK",
    "TOOL_*",
    "*_TOOLS",
];

pub(crate) fn push_broken(out: &mut String, text: &str) {
    let bytes = text.as_bytes();
    let mut copied = 0;
    for at in memchr::memchr2_iter(b'<', b'[', bytes) {
        let rest = &bytes[at + 1..];
        let rest = rest.strip_prefix(b"/").unwrap_or(rest);
        let rest = &rest[..rest.len().min(MAX_NAME_BYTES)];
        if if bytes[at] == b'<' { is_angle_token(rest) } else { is_square_token(rest) } {
            out.push_str(&text[copied..=at]);
            out.push(BREAK);
            copied = at + 1;
        }
    }
    out.push_str(&text[copied..]);
}

fn is_angle_token(rest: &[u8]) -> bool {
    if rest.starts_with("｜".as_bytes()) {
        return true;
    }
    if let Some(piped) = rest.strip_prefix(b"|") {
        let len = piped.iter().take_while(|&&byte| !matches!(byte, b'<' | b'>' | b'\n')).count();
        let name = &piped[..len];
        // `<|>` and `f <| x |> g` are operators.
        return piped.get(len) == Some(&b'>')
            && name.first().is_some_and(|first| !b" |".contains(first));
    }
    match split_name(rest) {
        ([_, ..], [b'|', b'>', ..]) => true,
        (name, [b'>', ..]) => is_listed(name, ANGLE_NAMES),
        _ => false,
    }
}

fn is_square_token(rest: &[u8]) -> bool {
    let piped = rest.strip_prefix(b"|");
    match split_name(piped.unwrap_or(rest)) {
        // `[|x|]` is an array in OCaml and F#, so only the names of turns are broken.
        (name, [b'|', b']', ..]) => {
            piped.is_some() && is_listed(name, &["system", "user", "assistant", "endofturn"])
        }
        (name, [b']', ..]) => is_listed(name, SQUARE_NAMES),
        _ => false,
    }
}

fn split_name(rest: &[u8]) -> (&[u8], &[u8]) {
    rest.split_at(
        rest.iter()
            .take_while(|&&byte| byte.is_ascii_alphanumeric() || b"_:".contains(&byte))
            .count(),
    )
}

fn is_listed(name: &[u8], patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| match pattern.as_bytes() {
        [b'*', suffix @ ..] => name.ends_with(suffix),
        [prefix @ .., b'*'] => name.starts_with(prefix),
        whole => name == whole,
    })
}
