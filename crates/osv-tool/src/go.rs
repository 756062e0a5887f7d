//! Go's advisories name modules, but people and agents ask about the packages that they import.

/// The top-level directories of the standard library.
#[rustfmt::skip]
const STANDARD_LIBRARY: &[&str] = &[
    "archive", "bufio", "builtin", "bytes", "cmp", "compress", "container", "context", "crypto", "database", "debug",
    "embed", "encoding", "errors", "expvar", "flag", "fmt", "go", "hash", "html", "image", "index", "internal", "io",
    "iter", "log", "maps", "math", "mime", "net", "os", "path", "plugin", "reflect", "regexp", "runtime", "slices",
    "sort", "strconv", "strings", "structs", "sync", "syscall", "testing", "text", "time", "unicode", "unique",
    "unsafe", "weak",
];

/// Hosts on which a module's path has at least three elements.
const THREE_ELEMENT_HOSTS: &[&str] = &["github.com", "gitlab.com", "bitbucket.org", "golang.org"];

/// No module is nested deeper, which bounds the requests for one question.
const MAX_MODULE_ELEMENTS: usize = 8;

/// The modules, other than `path` itself, that could hold the package `path` at `version`. The longest comes first.
pub(crate) fn enclosing_modules<'a>(path: &'a str, version: &str) -> Vec<&'a str> {
    let elements: Vec<&str> = path.split('/').collect();
    match elements[0] {
        "cmd" => return vec!["toolchain"],
        top if STANDARD_LIBRARY.contains(&top) => return vec!["stdlib"],
        _ => {}
    }
    let mut fewest = if THREE_ELEMENT_HOSTS.contains(&elements[0]) { 3 } else { 1 };
    // From version 2 on, a module's path ends with its major version. What is above that is another module.
    let major = version.trim_start_matches('v').split('.').next().unwrap_or("");
    if !matches!(major, "0" | "1") && !version.ends_with("+incompatible") {
        let suffix = elements.iter().position(|element| element.strip_prefix('v') == Some(major));
        fewest = suffix.map_or(fewest, |index| index + 1);
    }
    let parents = path.match_indices('/').map(|(end, _)| &path[..end]);
    let mut modules: Vec<_> = parents.take(MAX_MODULE_ELEMENTS).skip(fewest - 1).collect();
    modules.reverse();
    modules
}
