//! The upstream client: TLS, the pool, the proxy and cancellation.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::listener_support::*;
use http::{Request, Version};
use parking_lot::Mutex;
use shellgate::internals::config::{Limits, UpstreamConfig};
use shellgate::internals::upstream::{HttpClient, Upstream, full};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

fn trusting(authority: &Authority, http2: bool) -> UpstreamConfig {
    UpstreamConfig { ca_file: Some(authority.file()), http2, ..UpstreamConfig::default() }
}

fn plain_client() -> HttpClient {
    HttpClient::new(&UpstreamConfig::default()).unwrap()
}

async fn read_head(stream: &mut TcpStream) -> Option<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await.ok()?);
    }
    String::from_utf8(head).ok()
}

#[test]
fn a_path_is_joined_to_the_url_however_that_was_written() {
    for (url, base) in [
        ("https://a.example", "https://a.example"),
        ("https://a.example/", "https://a.example"),
        ("https://a.example/openai", "https://a.example"),
        (" https://a.example/OpenAI/v1/ ", "https://a.example"),
        ("https://a.example:8443/team/openai/v1", "https://a.example:8443/team"),
        ("https://a.example/openai-prod/", "https://a.example/openai-prod"),
        ("https://a.example/v1/openai/v1", "https://a.example/v1"),
        ("https://a.example/llm/v10", "https://a.example/llm/v10"),
        ("https://a.example/api/projects/p", "https://a.example/api/projects/p"),
        ("http://[::1]:9/team/", "http://[::1]:9/team"),
    ] {
        let config = UpstreamConfig { url: Some(url.into()), ..UpstreamConfig::default() };
        let uri = Upstream::new(&config).unwrap().uri(None, "/openai/v1/files?a=%2F").unwrap();
        assert_eq!(uri.to_string(), format!("{base}/openai/v1/files?a=%2F"));
    }
}

#[tokio::test]
async fn h2_is_spoken_when_asked_for_but_never_for_an_upgrade() {
    let authority = Authority::named("ca");
    let server = serve(Some(&authority.issue("127.0.0.1")), Limits::default(), describe).await;
    let url = format!("https://{}/", server.address);
    for (http2, spoken) in [(false, "HTTP/1.1 0"), (true, "HTTP/2.0 0")] {
        let config = UpstreamConfig { url: Some(url.clone()), ..trusting(&authority, http2) };
        let upstream = Upstream::new(&config).unwrap();
        let mut request = get(&url);
        *request.version_mut() = Version::HTTP_2;
        assert_eq!(text(upstream.client().send(request).await.unwrap()).await, spoken);
        assert_eq!(text(upstream.upgrade(get(&url)).await.unwrap()).await, "HTTP/1.1 0");
    }
}

#[tokio::test]
async fn a_certificate_that_is_untrusted_or_for_another_host_is_refused() {
    let authority = Authority::named("ca");
    for (host, client, cause) in [
        ("127.0.0.1", plain_client(), "ca_file"),
        (
            "other.example",
            HttpClient::new(&trusting(&authority, false)).unwrap(),
            "not valid for name",
        ),
    ] {
        let server = serve(Some(&authority.issue(host)), Limits::default(), describe).await;
        let error = client.send(get(format!("https://{}/", server.address))).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(error.nothing_was_sent() && !error.is_timeout());
    }
}

#[tokio::test]
async fn the_systems_roots_are_trusted_beside_the_ca_file() {
    let (system, extra) = (Authority::named("system"), Authority::named("extra"));
    if !is_child() {
        let server = serve(Some(&system.issue("127.0.0.1")), Limits::default(), describe).await;
        let (roots, url) = (system.file(), format!("https://{}/", server.address));
        return run_with_variables(&[("SSL_CERT_FILE", roots.to_str().unwrap()), ("URL", &url)])
            .await;
    }
    let client = HttpClient::new(&trusting(&extra, false)).unwrap();
    assert_eq!(client.send(get(std::env::var("URL").unwrap())).await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_refusal_and_a_hung_handshake_sent_nothing() {
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/", closed.local_addr().unwrap());
    let error = plain_client().send(get(url)).await.unwrap_err();
    assert!(error.to_string().contains("refused"), "{error}");
    assert!(error.nothing_was_sent() && !error.is_timeout());

    let mute = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config =
        UpstreamConfig { connect_timeout: Duration::from_millis(100), ..Default::default() };
    let url = format!("https://{}/", mute.local_addr().unwrap());
    let error = soon(HttpClient::new(&config).unwrap().send(get(url))).await.unwrap_err();
    assert!(error.nothing_was_sent() && error.is_timeout(), "{error}");
}

#[tokio::test]
async fn a_connection_is_reused_and_a_written_request_is_never_sent_again() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let (connections, requests) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counts = (connections.clone(), requests.clone());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            counts.0.fetch_add(1, SeqCst);
            while read_head(&mut stream).await.is_some() && counts.1.fetch_add(1, SeqCst) < 3 {
                stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok").await.unwrap();
            }
        }
    });
    let client = plain_client();
    for _ in 0..3 {
        assert_eq!(text(soon(client.send(get(&url))).await.unwrap()).await, "ok");
    }
    let error = soon(client.send(get(&url))).await.unwrap_err();
    assert!(!error.nothing_was_sent());
    assert_eq!((connections.load(SeqCst), requests.load(SeqCst)), (1, 4));
}

/// Sends one request, and gives the server's end of the connection that it came on.
async fn exchange_on_a_new_connection(client: &HttpClient, listener: &TcpListener) -> TcpStream {
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let answer = async {
        let (mut stream, _) = listener.accept().await.unwrap();
        read_head(&mut stream).await.unwrap();
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok").await.unwrap();
        stream
    };
    let ask = async { assert_eq!(text(client.send(get(url)).await.unwrap()).await, "ok") };
    soon(async { tokio::join!(answer, ask).0 }).await
}

#[tokio::test]
async fn a_request_passes_over_an_idle_connection_that_the_server_has_closed_or_spoken_on() {
    let (client, listener) = (plain_client(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let mut stream = exchange_on_a_new_connection(&client, &listener).await;
    for unasked in ["", "HTTP/1.1 408 Request Timeout\r\ncontent-length: 0\r\n\r\n"] {
        match unasked {
            "" => stream.shutdown().await.unwrap(),
            _ => stream.write_all(unasked.as_bytes()).await.unwrap(),
        }
        // The runtime looks at its sockets while this sleeps.
        tokio::time::sleep(Duration::from_millis(20)).await;
        let next = exchange_on_a_new_connection(&client, &listener).await;
        assert_eq!(soon(read_head(&mut stream)).await, None);
        stream = next;
    }
}

#[tokio::test]
async fn an_idle_connection_is_closed_after_its_server_or_within_a_minute() {
    let (client, listener) = (plain_client(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let mut closed = exchange_on_a_new_connection(&client, &listener).await;
    closed.shutdown().await.unwrap();
    assert_eq!(soon(read_head(&mut closed)).await, None);

    let mut unused = exchange_on_a_new_connection(&client, &listener).await;
    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(59)).await;
    tokio::time::resume();
    assert_eq!(soon(read_head(&mut unused)).await, None);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_reply_that_comes_during_the_upload_arrives_and_its_connection_is_not_reused() {
    let (client, listener) = (plain_client(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let request = Request::post(format!("http://{}/", listener.local_addr().unwrap()));
    let reply = tokio::spawn(client.send(request.body(full(vec![0; 50_000_000])).unwrap()));
    let (mut stream, _) = listener.accept().await.unwrap();
    read_head(&mut stream).await.unwrap();
    stream.write_all(b"HTTP/1.1 413 Too Large\r\ncontent-length: 2\r\n\r\nno").await.unwrap();
    assert_eq!(soon(text(soon(reply).await.unwrap().unwrap())).await, "no");
    exchange_on_a_new_connection(&client, &listener).await;
}

#[tokio::test]
async fn while_no_connection_can_be_opened_requests_take_turns_on_the_one_there_is() {
    let authority = Authority::named("ca");
    let server = serve(Some(&authority.issue("127.0.0.1")), Limits::default(), describe).await;
    for (http2, spoken) in [(false, "HTTP/1.1 0"), (true, "HTTP/2.0 0")] {
        let door = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}/", door.local_addr().unwrap());
        let client = HttpClient::new(&trusting(&authority, http2)).unwrap();
        let ask = || async { text(client.send(get(&url)).await.unwrap()).await };
        let pass_the_first = async {
            let (mut stream, _) = door.accept().await.unwrap();
            let mut onward = TcpStream::connect(server.address).await.unwrap();
            tokio::io::copy_bidirectional(&mut stream, &mut onward).await
        };
        tokio::select! {
            replies = soon(futures_util::future::join_all((0..10).map(|_| ask()))) => {
                assert_eq!(replies, [spoken; 10]);
            }
            ended = pass_the_first => panic!("the connection ended: {ended:?}"),
        }
    }
}

#[tokio::test]
async fn dropping_the_future_or_the_body_ends_the_request_upstream() {
    let authority = Authority::named("ca");
    let (server, mut pipes) =
        serve_pipes(Some(&authority.issue("127.0.0.1")), Limits::default()).await;
    let url = |path| format!("https://{}/{path}", server.address);
    for http2 in [false, true] {
        let client = HttpClient::new(&trusting(&authority, http2)).unwrap();
        let (upload, unfinished) = piped();
        for request in [get(url("silent")), Request::post(url("silent")).body(unfinished).unwrap()]
        {
            let waiting = tokio::spawn(client.send(request));
            let pipe = soon(pipes.recv()).await.unwrap();
            waiting.abort();
            soon(pipe.closed()).await;
        }
        soon(upload.closed()).await;

        let reply = client.send(get(url("stream"))).await.unwrap();
        let pipe = pipes.recv().await.unwrap();
        drop(reply);
        soon(pipe.closed()).await;
    }
}

#[tokio::test]
async fn a_body_that_the_server_never_reads_is_freed_when_its_request_is_dropped() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let body = bytes::Bytes::from(vec![0; 50_000_000]);
    let request = Request::post(format!("http://{}/", listener.local_addr().unwrap()));
    let client = plain_client();
    let waiting = tokio::spawn(client.send(request.body(full(body.clone())).unwrap()));
    let (mut stream, _) = listener.accept().await.unwrap();
    read_head(&mut stream).await.unwrap();
    waiting.abort();
    eventually(async || body.is_unique()).await;
}

#[tokio::test]
async fn stalled_h2_streams_starve_no_other() {
    let authority = Authority::named("ca");
    let (server, mut pipes) =
        serve_pipes(Some(&authority.issue("127.0.0.1")), Limits::default()).await;
    let client = HttpClient::new(&trusting(&authority, true)).unwrap();
    let url = format!("https://{}/stream", server.address);
    let mut unread = Vec::new();
    // Together these fill more than hyper's default window for a connection.
    for _ in 0..30 {
        unread.push(client.send(get(&url)).await.unwrap());
        let pipe = pipes.recv().await.unwrap();
        for _ in 0..8 {
            soon(pipe.send(vec![b'x'; 32 * 1024].into())).await.unwrap();
        }
        tokio::spawn(flood(pipe));
    }
    let reply = soon(client.send(get(&url))).await.unwrap();
    pipes.recv().await.unwrap().send(vec![b'y'; 1_000_000].into()).await.unwrap();
    assert_eq!(text(reply).await.len(), 1_000_000);
}

#[tokio::test]
async fn fetch_keeps_to_its_limit_and_its_time() {
    let (server, _pipes) = serve_pipes(None, Limits::default()).await;
    let post = |path| {
        Request::post(format!("http://{}/{path}", server.address)).body(full("abc")).unwrap()
    };
    let client = plain_client();
    assert_eq!(client.fetch(post("quick"), 10, PATIENCE).await.unwrap().body(), "HTTP/1.1 3");
    let error = client.fetch(post("quick"), 9, PATIENCE).await.unwrap_err();
    assert_eq!(error.to_string(), "the reply is over 9 bytes");
    let error = client.fetch(post("stream"), 10, Duration::from_millis(100)).await.unwrap_err();
    assert!(error.is_timeout() && !error.nothing_was_sent());
}

/// Tunnels every CONNECT to `target`, and keeps the heads that it saw.
async fn proxy(target: std::net::SocketAddr) -> (std::net::SocketAddr, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, heads) = (listener.local_addr().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let seen = heads.clone();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let head = read_head(&mut stream).await.unwrap();
            seen.lock().push(head);
            stream.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await.unwrap();
            let mut onward = TcpStream::connect(target).await.unwrap();
            tokio::spawn(
                async move { tokio::io::copy_bidirectional(&mut stream, &mut onward).await },
            );
        }
    });
    (address, heads)
}

#[tokio::test]
async fn https_proxy_is_tunnelled_through_unless_no_proxy_says_otherwise() {
    if is_child() {
        let ca_file = std::env::var_os("CA").map(Into::into);
        let client = HttpClient::new(&UpstreamConfig { ca_file, ..Default::default() }).unwrap();
        for url in std::env::var("URLS").unwrap().split(' ') {
            assert_eq!(text(client.send(get(url)).await.unwrap()).await, "HTTP/1.1 0");
        }
        return;
    }
    let authority = Authority::named("ca");
    let secure = serve(Some(&authority.issue("localhost")), Limits::default(), describe).await;
    let cleartext = serve(None, Limits::default(), describe).await;
    let (address, heads) = proxy(secure.address).await;
    let (ca, port) = (authority.file(), secure.address.port());
    let urls = format!("https://localhost:{port}/ http://{}/", cleartext.address);
    let proxy = format!("http://user:p%40ss@{address}");
    let common = [("CA", ca.to_str().unwrap()), ("URLS", &urls), ("HTTPS_PROXY", &proxy)];

    run_with_variables(&[&common[..], &[("no_proxy", "a.example, localhost")]].concat()).await;
    assert!(heads.lock().is_empty());
    run_with_variables(&common).await;
    let [head] = &heads.lock().clone()[..] else { panic!("expected one tunnel") };
    assert!(head.starts_with(&format!("CONNECT localhost:{port} ")), "{head}");
    assert!(head.contains("Proxy-Authorization: Basic dXNlcjpwQHNz"), "{head}");
}

#[tokio::test]
async fn a_proxy_address_that_makes_no_sense_is_not_bypassed() {
    if !is_child() {
        return run_with_variables(&[("HTTPS_PROXY", "not a url")]).await;
    }
    let server = serve(None, Limits::default(), describe).await;
    let error = plain_client().send(get(format!("https://{}/", server.address))).await.unwrap_err();
    assert!(error.to_string().contains("HTTPS_PROXY isn't a valid URL"), "{error}");
}
