//! Marks every word of a body, so that a model can tell at any point that it is still reading data.

pub(crate) const MARK: char = 'ˆ';

/// Text with no spaces, such as Chinese or base64, still gets a mark this often.
const MAX_UNMARKED_CHARS: usize = 32;

pub(crate) fn apply(body: &str) -> String {
    let mut marked = String::with_capacity(body.len() + body.len() / 4);
    let mut unmarked = MAX_UNMARKED_CHARS;
    for c in body.chars() {
        match c {
            ' ' | '\t' => {
                marked.push(MARK);
                unmarked = 0;
            }
            '\n' | '\r' => {
                marked.push(c);
                unmarked = MAX_UNMARKED_CHARS;
            }
            _ => {
                if unmarked == MAX_UNMARKED_CHARS {
                    marked.push(MARK);
                    unmarked = 0;
                }
                marked.push(c);
                unmarked += 1;
            }
        }
    }
    marked
}
