//! Breaks text that a tokenizer could take for one of a chat template's control tokens.

/// Goes after a token's opening bracket. It is visible, and Unicode normalization keeps it.
const BREAK: char = '·';

/// Longer than any control token, and the bound on work at each bracket.
const MAX_NAME_BYTES: usize = 64;

pub(crate) fn push_broken(out: &mut String, text: &str) {
    let bytes = text.as_bytes();
    let mut copied = 0;
    for_each_bracket(bytes, |at| {
        let rest = &bytes[at + 1..];
        let rest = &rest[usize::from(rest.first() == Some(&b'/'))..rest.len().min(MAX_NAME_BYTES)];
        let is_token = if bytes[at] == b'<' { is_angle_token(rest) } else { is_square_token(rest) };
        if is_token {
            out.push_str(&text[copied..=at]);
            out.push(BREAK);
            copied = at + 1;
        }
    });
    out.push_str(&text[copied..]);
}

/// Markup has a bracket every few bytes, where starting a search costs more than the search.
/// So each one that is found is followed by a test of the words after it, eight bytes at a time.
fn for_each_bracket(bytes: &[u8], mut visit: impl FnMut(usize)) {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7F; 8]);
    let equal = |word: u64, byte: u8| {
        let difference = word ^ u64::from_ne_bytes([byte; 8]);
        !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS)
    };
    let mut at = 0;
    while let Some(skipped) = memchr::memchr2(b'<', b'[', &bytes[at..]) {
        visit(at + skipped);
        at += skipped + 1;
        let mut empty_words = 0;
        while empty_words < 4
            && let Some(word) = bytes[at..].first_chunk().copied().map(u64::from_le_bytes)
        {
            let mut brackets = equal(word, b'<') | equal(word, b'[');
            empty_words = if brackets == 0 { empty_words + 1 } else { 0 };
            while brackets != 0 {
                visit(at + brackets.trailing_zeros() as usize / 8);
                brackets &= brackets - 1;
            }
            at += 8;
        }
    }
}

fn is_angle_token(rest: &[u8]) -> bool {
    match split_name(rest) {
        ([], [b'|', piped @ ..]) => {
            let len =
                piped.iter().take_while(|&&byte| !matches!(byte, b'<' | b'>' | b'\n')).count();
            // `<|>` and `f <| x |> g` are operators.
            piped.get(len) == Some(&b'>') && !matches!(piped[0], b' ' | b'|' | b'>')
        }
        ([], after) => after.starts_with("｜".as_bytes()),
        (_, [b'|', b'>', ..]) => true,
        (name, [b'>', ..]) => is_angle_name(name),
        _ => false,
    }
}

/// Matching every name would spoil `Vec<T>`, `vector<size_t>` and all HTML.
fn is_angle_name(name: &[u8]) -> bool {
    const PREFIXES: [&str; 11] = [
        "start_function_",
        "end_function_",
        "tool_call",
        "tool_res",
        "tool_sep",
        "tool_use",
        "tool_output",
        "fim_",
        "extra_id_",
        "SPECIAL_",
        "seed:",
    ];
    const EDGES: [&str; 4] = ["start_of_", "end_of_", "begin_of_", "beginning_of_"];
    const SUFFIXES: [&str; 3] = ["_start", "_end", ":tool_call"];
    matches!(
        name,
        b"s" | b"bos"
            | b"eos"
            | b"sop"
            | b"eop"
            | b"eot"
            | b"eod"
            | b"pad"
            | b"unk"
            | b"SYS"
            | b"think"
            | b"BOS_TOKEN"
            | b"EOS_TOKEN"
            | b"EOP_TOKEN"
            | b"MASK_TOKEN"
    ) || (name.len() > 4
        && (PREFIXES.iter().chain(&EDGES).any(|prefix| name.starts_with(prefix.as_bytes()))
            || SUFFIXES.iter().any(|suffix| name.ends_with(suffix.as_bytes()))))
}

/// Matching every name would spoil `[INFO]`, `buffer[MAX_LEN]` and OCaml's `[|x|]`.
fn is_square_token(rest: &[u8]) -> bool {
    match split_name(rest) {
        ([], [b'|', piped @ ..]) => {
            matches!(
                split_name(piped),
                (b"system" | b"user" | b"assistant" | b"endofturn", [b'|', b']', ..])
            )
        }
        (name, [b']', ..]) => {
            matches!(
                name,
                b"INST"
                    | b"SYS"
                    | b"SYSTEM_PROMPT"
                    | b"THINK"
                    | b"ARGS"
                    | b"CALL_ID"
                    | b"gMASK"
                    | b"sMASK"
                    | b"TOOL_CALLS"
                    | b"TOOL_RESULTS"
                    | b"TOOL_CONTENT"
                    | b"AVAILABLE_TOOLS"
            )
        }
        _ => false,
    }
}

fn split_name(rest: &[u8]) -> (&[u8], &[u8]) {
    static IN_NAME: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b':';
            byte += 1;
        }
        table
    };
    rest.split_at(rest.iter().position(|&byte| !IN_NAME[usize::from(byte)]).unwrap_or(rest.len()))
}
