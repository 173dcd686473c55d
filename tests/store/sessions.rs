//! The memory of sessions.

use futures_util::future::join_all;
use shellgate::internals::policy::Entry;
use shellgate::internals::session::{Journal, Kept, Limits, Links, Scope, Sessions};

use crate::store::world::{DAY, MINUTE, World};

on_both_stores! {
    replicas_that_write_at_once_lose_nothing
    entries_expire_one_by_one
    a_callers_meter_is_charged_ahead_and_again_once_that_is_used
    a_session_or_a_caller_that_has_used_its_share_is_refused_and_loses_nothing
}

async fn journal(world: &World, limits: Limits) -> Journal {
    Journal::new(world.open().await.unwrap(), limits)
}

async fn denials(journal: &Journal, scope: &Scope) -> u32 {
    journal.recall(scope).await.unwrap().denials()
}

pub async fn replicas_that_write_at_once_lose_nothing(world: World) {
    let (store, scope) = (world.open().await.unwrap(), Scope::session("a", "s"));
    let replicas = [(); 3].map(|()| Journal::new(store.clone(), Limits::default()));
    let writes = (0..120).map(|number| replicas[number % 2].keep(&scope, &Entry::Denied));
    assert!(join_all(writes).await.into_iter().all(|kept| kept == Ok(Kept::Yes)));
    for replica in &replicas {
        assert_eq!(denials(replica, &scope).await, 120);
    }
    for other in [Scope::session("b", "s"), Scope::container("a", "s"), Scope::session("", "as")] {
        assert_eq!(denials(&replicas[0], &other).await, 0);
    }
}

pub async fn entries_expire_one_by_one(world: World) {
    let (journal, scope) = (journal(&world, Limits::default()).await, Scope::session("a", "s"));
    for (wait, left) in [(MINUTE, 1), (DAY / 2, 2), (DAY * 3 / 4, 2), (DAY, 1)] {
        world.advance(wait);
        journal.keep(&scope, &Entry::Denied).await.unwrap();
        assert_eq!(denials(&journal, &scope).await, left);
    }
    world.advance(DAY);
    assert_eq!(denials(&journal, &scope).await, 0);
}

pub async fn a_callers_meter_is_charged_ahead_and_again_once_that_is_used(world: World) {
    // That makes the advance 1,000 bytes, which is three entries.
    let journal = journal(&world, Limits { caller_bytes: 32_768_000, ..Limits::default() }).await;
    let (store, mut meters) = (world.open().await.unwrap(), Vec::new());
    for session in 0..9 {
        journal.keep(&Scope::session("a", &session.to_string()), &Entry::Denied).await.unwrap();
        let table = store.tables("memory:").await.unwrap().remove(0);
        meters.push(store.row(&table, "used").await.unwrap().unwrap().value);
    }
    let runs: Vec<_> = meters.chunk_by(String::eq).map(<[_]>::len).collect();
    assert_eq!(runs, [4, 4, 1]);
}

pub async fn a_session_or_a_caller_that_has_used_its_share_is_refused_and_loses_nothing(
    world: World,
) {
    let journal = journal(&world, Limits { session_bytes: 1000, caller_bytes: 1600 }).await;
    for (caller, session, room) in [("a", "s", 3), ("a", "t", 2), ("b", "s", 3)] {
        let scope = Scope::session(caller, session);
        for number in 0..4 {
            let expected = if number < room { Kept::Yes } else { Kept::NoRoom };
            assert_eq!(journal.keep(&scope, &Entry::Denied).await, Ok(expected));
        }
        assert_eq!(denials(&journal, &scope).await, room);
    }
}

#[tokio::test]
async fn a_replica_has_the_latest_links_of_each_caller_at_hand_and_no_more() {
    let world = World::sqlite();
    let links = Links::new(world.open().await.unwrap());
    for number in 0..70_000 {
        links.note("a", &number.to_string(), &format!("é{number}"));
    }
    links.note("a", "30000", "renamed");
    let at_hand = |owner, id| links.at_hand(owner, id).map(|session| session.to_string());
    let found = ["0", "25000", "30000", "69999"].map(|id| at_hand("a", id).unwrap_or_default());
    assert_eq!(found, ["", "é25000", "renamed", "é69999"]);
    assert_eq!([at_hand("b", "69999"), at_hand("a6", "9999")], [None, None]);
}
