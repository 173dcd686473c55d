//! How shellgate's cost grows with each kind of input, and what a greedy caller does to other callers.

use std::path::Path;
use std::time::{Duration, Instant};

use http_body_util::BodyExt;

use crate::load::{Connection, KEY};
use crate::neighbour::{self, Neighbour};
use crate::proxy::{Proxy, Setup};
use crate::report::{Table, percentile};
use crate::upstream::Upstream;
use crate::work::{COMMAND, Work};

const TIME: Duration = Duration::from_secs(2);

/// The work at some multiple of the usual size, and what it adds to the gateway's files.
type Case = fn(usize) -> (Work, Vec<(&'static str, String)>);

pub async fn run(binary: &Path) {
    let upstream = Upstream::start();
    let cases: [(&str, Case); 5] = [
        ("Request of 200 KB", |times| (Work::history(100 * times), vec![])),
        ("Script of 1 KB", |times| (Work::call(&script(1000 * times)), vec![])),
        ("Stream of 500 events", |times| (Work::stream(500 * times, Duration::ZERO), vec![])),
        ("100 tenants", |times| {
            (Work::call(COMMAND), vec![("shellgate.yaml", tenants(100 * times))])
        }),
        ("100 more rules", |times| {
            (Work::call(COMMAND), vec![("policy.yaml", rules(100 * times))])
        }),
    ];
    let columns = ["CPU µs, 1 ×", "10 ×", "100 ×", "Peak MB, 1 ×", "10 ×", "100 ×"];
    let mut table = Table::new("One exchange at a time", columns);
    for (name, case) in cases {
        let (mut times, mut peaks) = (Vec::new(), Vec::new());
        for (work, additions) in [1, 10, 100].map(case) {
            let proxy =
                Setup { additions: &additions, ..Setup::shellgate(binary) }.start(&upstream).await;
            upstream.serve(&work);
            times.push(1e6 / proxy.efficiency(&work, 1, TIME).await);
            peaks.push(proxy.peak_kb() / 1024.0);
        }
        table.row(name, times.into_iter().chain(peaks));
    }
    stalls(binary, &upstream).await;
}

async fn stalls(binary: &Path, upstream: &Upstream) {
    let neighbour = Neighbour::start();
    let its_own = format!("{{url: 'http://{}', api_key_env: UPSTREAM_KEY}}", neighbour.upstream());
    let key = digest(neighbour::KEY);
    let both = format!("{}  greedy: {{key_sha256: '{key}', upstream: {its_own}}}\n", tenants(1));
    let additions = &[("shellgate.yaml", both)];
    let proxy = Setup { additions, ..Setup::shellgate(binary) }.start(upstream).await;
    let stream = Work::stream(1000, Duration::from_millis(2));
    upstream.serve(&stream);
    let columns = ["p50, ms", "p99", "Longest", "The neighbour's exchanges"];
    let mut table = Table::new("Gap between a stream's events, sent 3 ms apart", columns);
    let ranks = |gaps: Vec<f64>| [50, 99, 100].map(|rank| percentile(gaps.clone(), rank));
    table.row("Alone", ranks(gaps(&proxy, &stream).await));
    for (name, work) in [
        ("Beside 1 MB scripts", Work::call(&script(1_000_000))),
        (
            "Beside replies of 100 calls that run themselves",
            Work::calls(&["echo 'sh f; sh f' > f; sh f"; 100]),
        ),
        ("Beside replies of 10,000 short calls", Work::calls(&vec!["ls"; 10_000])),
        ("Beside JSON replies of 49 MB", Work::long_text(49_000_000)),
        ("Beside histories of 20,000 new outputs", Work::outputs(20_000)),
    ] {
        let (gaps, exchanges) = neighbour.beside(proxy.endpoint, work, gaps(&proxy, &stream)).await;
        table.row(name, ranks(gaps).into_iter().chain([exchanges as f64]));
    }
}

/// The milliseconds between text deltas.
async fn gaps(proxy: &Proxy, stream: &Work) -> Vec<f64> {
    let mut body = Connection::open(proxy.endpoint).await.send(stream).await.into_body();
    let mut arrivals = Vec::new();
    while let Some(frame) = body.frame().await {
        if frame
            .unwrap()
            .data_ref()
            .is_some_and(|data| data.starts_with(b"event: response.output_text.delta"))
        {
            arrivals.push(Instant::now());
        }
    }
    arrivals.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64() * 1e3).collect()
}

fn script(bytes: usize) -> String {
    let line = "grep -n TODO src/app/models.py | sort > build/todo.txt\n";
    line.repeat(bytes / line.len())
}

fn tenants(count: usize) -> String {
    let tenant = |number| {
        let key = if number == 0 { KEY.to_owned() } else { format!("key {number}") };
        format!("  team-{number}: {{key_sha256: ['{}']}}\n", digest(&key))
    };
    let credential = "  api_key_env: UPSTREAM_KEY\n";
    format!("{credential}tenants:\n{}", (0..count).map(tenant).collect::<String>())
}

fn digest(key: &str) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, key.as_bytes()))
}

/// Rules about programs that the command runs, so that no index can pass them over.
fn rules(count: usize) -> String {
    let rule = |number| {
        format!("  - {{id: r{number}, verdict: deny, reason: No., run: 'grep secret-{number}'}}\n")
    };
    format!("rules:\n{}", (0..count).map(rule).collect::<String>())
}
