//! The offline source on a generated export: start-up, queries and memory.
//!
//! Each start is a process of its own, so that its peak memory is its own. `RECORDS` sets the export's size.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use fumehood_osv_tool::{Database, Ecosystem, Osv, Status};
use serde_json::json;

const ECOSYSTEMS: [Ecosystem; 4] =
    [Ecosystem::CratesIo, Ecosystem::Npm, Ecosystem::PyPi, Ecosystem::Go];
/// The first records all name one package, as with the largest frameworks. The others have two records each.
const CROWDED_RECORDS: usize = 800;
const SAMPLED_PACKAGES: usize = 5_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let records = std::env::var("RECORDS").map_or(Ok(200_000), |count| count.parse())?;
    if let [_, mode, path, cache] = &std::env::args().collect::<Vec<_>>()[..]
        && mode == "--start"
    {
        return tokio::runtime::Builder::new_current_thread()
            .build()?
            .block_on(measure(path, cache, records));
    }
    let scratch = tempfile::tempdir()?;
    let [zip, directory, cache] =
        ["all.zip", "records", "cache"].map(|name| scratch.path().join(name));
    generate(&zip, &directory, records)?;
    // An index is not kept for files that were written a moment ago.
    std::thread::sleep(Duration::from_secs(2));
    for (layout, path) in [("zip", zip), ("directory", directory)] {
        for start in ["first", "second", "third"] {
            println!("{layout}, {start} start");
            assert!(
                Command::new(std::env::current_exe()?)
                    .arg("--start")
                    .args([&path, &cache])
                    .status()?
                    .success()
            );
        }
    }
    Ok(())
}

async fn measure(
    path: &str,
    cache: &str,
    records: usize,
) -> Result<(), Box<dyn std::error::Error>> {
    let started = Instant::now();
    let database = Database::open_cached(path, cache)?;
    println!(
        "  open                 {:.2?} (index {:?})",
        started.elapsed(),
        database.index_state()
    );
    let osv = Osv::offline(database);

    let step = ((records - CROWDED_RECORDS) / SAMPLED_PACKAGES).max(2);
    let sample: Vec<_> = (CROWDED_RECORDS..records).step_by(step).map(package).collect();
    let crowded = vec![package(0); 200];
    let runs = [
        ("package, first query", &sample[..]),
        ("package, again", &sample),
        ("crowded, first query", &crowded[..1]),
        ("crowded, again", &crowded),
    ];
    for (label, packages) in runs {
        let mut times = Vec::new();
        for (ecosystem, name) in packages {
            let started = Instant::now();
            let report = osv.query(*ecosystem, name, "1.5.0").await?;
            times.push(started.elapsed());
            assert_eq!(report.status(), Status::Affected);
        }
        times.sort_unstable();
        println!(
            "  {label:20} median {:.1?}, p99 {:.1?}",
            times[times.len() / 2],
            times[times.len() * 99 / 100]
        );
    }
    // Asking about every package fills the cache of parsed records many times over.
    for (ecosystem, name) in (CROWDED_RECORDS..records).step_by(2).map(package) {
        osv.query(ecosystem, &name, "1.5.0").await?;
    }
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    println!("  peak memory          {}", peak.map_or("not measured on this system", str::trim));
    Ok(())
}

fn package(record: usize) -> (Ecosystem, String) {
    if record < CROWDED_RECORDS {
        (Ecosystem::PyPi, "crowded".to_owned())
    } else {
        (ECOSYSTEMS[record / 2 % 4], format!("package-{}", record / 2))
    }
}

fn record(number: usize) -> String {
    let (ecosystem, name) = package(number);
    let listed = if ecosystem == Ecosystem::PyPi { 60 } else { 0 };
    let word = |at: usize| {
        format!("{:x}", (number + 1).wrapping_mul(at + 7).wrapping_mul(2_654_435_761) % 99_991)
    };
    let record = json!({
        "id": format!("BENCH-{number}"),
        "modified": "2026-01-01T00:00:00Z",
        "aliases": [format!("CVE-2026-{}", number / 2)],
        "summary": format!("Out-of-bounds write in {name} when it parses a crafted header"),
        "details": (0..200).map(word).collect::<Vec<_>>().join(" "),
        "severity": [{ "type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H" }],
        "affected": [{
            "package": { "ecosystem": ecosystem, "name": name },
            "ranges": [{ "type": "ECOSYSTEM", "events": [
                { "introduced": "0" }, { "fixed": format!("1.{}.1", 6 + number % 9) },
                { "introduced": "2.0.0" }, { "fixed": "2.3.4" },
            ] }],
            "versions": (0..listed).map(|at| format!("1.{}.{}", at / 10, at % 10)).collect::<Vec<_>>(),
        }],
        "references": (0..4).map(|at| json!({ "type": "WEB", "url": format!("https://example.com/{}", word(at)) })).collect::<Vec<_>>(),
        "database_specific": { "severity": "HIGH" },
    });
    record.to_string()
}

fn generate(
    zip: &Path,
    directory: &Path,
    records: usize,
) -> Result<(), Box<dyn std::error::Error>> {
    fs::create_dir(directory)?;
    let mut archive = rawzip::ZipArchiveWriter::new(BufWriter::new(File::create(zip)?));
    let mut bytes = 0;
    for number in 0..records {
        let (name, json) = (format!("BENCH-{number}.json"), record(number));
        bytes += json.len();
        fs::write(directory.join(&name), &json)?;
        let (mut member, config) = archive
            .new_file(&*name)
            .compression_method(rawzip::CompressionMethod::DEFLATE)
            .start()?;
        let mut writer = config
            .wrap(flate2::write::DeflateEncoder::new(&mut member, flate2::Compression::default()));
        writer.write_all(json.as_bytes())?;
        let (encoder, descriptor) = writer.finish()?;
        encoder.finish()?;
        member.finish(descriptor)?;
    }
    archive.finish()?.flush()?;
    println!(
        "{records} records: {} MB of JSON, {} MB zipped",
        bytes / 1_000_000,
        zip.metadata()?.len() / 1_000_000
    );
    Ok(())
}
