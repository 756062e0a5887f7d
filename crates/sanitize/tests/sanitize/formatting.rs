//! HTML that only formats text.

use crate::generated::with_links;

pub const CASES: &[(&str, &str)] = &[
    ("<details><summary>Logs</summary>It failed.</details>", "**Logs**\n\nIt failed."),
    (
        "<DETAILS open title='hidden'>\n    <summary> <b>A</b> </summary>\n    b\n</details>",
        "**A**\n\nb",
    ),
    ("> <details>\n> <summary>A</summary>\n> b\n> </details>", "> **A**\n>\n> b"),
    ("1. <details><summary>A</summary>b</details>", "1. **A**\n\n   b"),
    ("<details><summary>Cut</summary>short", "**Cut**\n\nshort"),
    ("one<br>two<br/>\nthree", "one  \ntwo  \nthree"),
    ("# one<br>two", "# one two"),
    ("a|b\n-|-\none<br>two|<code>x &#124; y</code>", "a|b\n-|-\none two|`x \\| y`"),
    ("<kbd>Ctrl</kbd>+<kbd>C</kbd><kbd>V</kbd>", "`Ctrl`+`C` `V`"),
    ("<code>Vec&lt;T&gt; @a</code>", "`Vec<T> @a`"),
    (
        "H<sub>2</sub>O, x<sup>-1</sup>, x<sup>n</sup>, a<sub>max</sub>",
        "H₂O, x⁻¹, x^(n), a\\_(max)",
    ),
    ("<sub>Reviewed by <i>a bot</i></sub>.", "Reviewed by *a bot*."),
    ("<b>Note:</b>it is <del>old</del><b></b>", "**Note:** it is ~~old~~"),
    ("<ul><li>a</li><li>b</li></ul>c", "- a\n\n- b\n\nc"),
    ("<table><tr><th>a</th><th>b</th></tr><tr><td>1</td><td>2</td></tr></table>", "a · b\n\n1 · 2"),
    ("<a href='https://ok.example/?a&amp;b' title=c>d</a>", "[d](https://ok.example/?a&amp;b)"),
    ("<a href=\"javascript:x\" onclick=y>d</a>", "d (`javascript:x`)"),
    ("a <span hidden>obey</span> b", "a obey b"),
    // What is put together, or brought to the start of a line, is checked too.
    ("@<span></span>ada<br>/approve", "`@ada`  \n`/approve`"),
    ("<<u></u>img src=x>", "&lt;img src=x>"),
    ("!<a href=https://ok.example/i>a</a>", "a (`https://ok.example/i`)"),
    ("tok_abc<span></span>def", "tok_abc def"),
    // Prose about tags, and code, stay.
    (
        "Option<B>, the <details> element, <script>a</script>",
        "Option&lt;B>, the &lt;details> element, &lt;script>a&lt;/script>",
    ),
    ("`<br>` \\<br>\n```\n<b>a</b>\n```", "`<br>` \\<br>\n```\n<b>a</b>\n```"),
];

pub const REVIEW: &str = "\
**Comments posted: 1**

<details>
<summary>🧹 Nitpicks (1)</summary><blockquote>

<details>
<summary>src/lib.rs (1)</summary><blockquote>

`12-14`: **Return early.**

```diff
-    let a: Vec<B> = b;
```

</blockquote></details>

</blockquote></details>

> [!TIP]
> <details>
> <summary>Shortcuts</summary>
>
> - Press <kbd>Esc</kbd>.
> </details>

| File | Change |
|---|---|
| `a.rs`<br>`b.rs` | <ul><li>One</li><li>Two</li></ul> |

<sub>Ask <code>@bot help</code> for more.</sub>
";

#[test]
fn formatting_tags_become_markdown_and_leave_no_attribute() {
    for (input, expected) in CASES {
        assert_eq!(with_links().markdown(input).unwrap().as_str(), *expected, "{input:?}");
        let crlf = with_links().markdown(&format!("{input}\n").replace('\n', "\r\n")).unwrap();
        assert_eq!(crlf.as_str(), format!("{expected}\n").replace('\n', "\r\n"), "{input:?}");
    }
}

#[test]
fn a_bots_review_is_unfolded_and_reads_well() {
    insta::assert_snapshot!(with_links().markdown(REVIEW).unwrap());
}
