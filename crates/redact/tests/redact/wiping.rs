//! Looks for a value in this process's own memory.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use fumehood_redact::{Redactor, Secret};

/// How many times `needle` is in writable memory, apart from itself.
fn copies(needle: &[u8]) -> usize {
    let (memory, mut page) = (File::open("/proc/self/mem").unwrap(), vec![0; 1 << 20]);
    let own_page = page.as_ptr() as usize..page.as_ptr() as usize + page.len();
    let mut count = 0;
    for line in fs::read_to_string("/proc/self/maps").unwrap().lines() {
        let Some((range, _)) = line.split_once(" rw-p") else { continue };
        let (start, end) = range.split_once('-').unwrap();
        let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).unwrap());
        for at in (start..end).step_by(page.len() - needle.len()) {
            let len = page.len().min(end - at);
            // Another test's memory may have been unmapped since.
            let len = memory.read_at(&mut page[..len], at as u64).unwrap_or(0);
            let found = memchr::memmem::find_iter(&page[..len], needle).map(|offset| at + offset);
            count += found
                .filter(|&it| it != needle.as_ptr() as usize && !own_page.contains(&it))
                .count();
            page.fill(0);
        }
    }
    count
}

#[test]
fn values_are_wiped_on_drop() {
    let mut rng = fastrand::Rng::with_seed(13);
    let mut value = vec![0; 300];
    value.fill_with(|| rng.alphanumeric() as u8);
    // The allocator overwrites the start of what is freed, and stacks keep short pieces.
    let needle = &value[100..250];
    let redactor = Redactor::empty().with_secret(Secret::from_bytes("K", value.clone()).unwrap());
    let mut stream = redactor.stream();
    stream.push(&value[..299], &mut Vec::new());
    assert!(copies(needle) >= 3, "the value, its form and the stream's buffer");
    drop((redactor, stream));
    assert_eq!(copies(needle), 0);
}
