//! Background refresh, on tokio's paused clock.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use skillstack_core::{ErrorKind, Event, Layer, LayerState, SkillStack};
use tokio::time::sleep;

use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test(start_paused = true)]
async fn every_kind_of_change_is_an_event() {
    let (mine, team) = (Flaky::new([]), Flaky::new([skill("pdf")]));
    let stack = stack_of([("mine", &mine), ("team", &team)]).open().await.unwrap();
    let mut events = stack.events();
    let (name, layer) = (|| "pdf".to_owned(), |name: &str| name.to_owned());

    team.content.insert(described("pdf", "Newer."));
    assert_eq!(events.recv().await, Some(Event::Changed { name: name(), layer: layer("team") }));
    mine.content.insert(skill("pdf"));
    assert_eq!(
        events.recv().await,
        Some(Event::WinnerChanged { name: name(), from: layer("team"), to: layer("mine") })
    );
    mine.content.insert(broken("pdf"));
    assert_eq!(events.recv().await, Some(Event::Removed { name: name(), layer: layer("mine") }));
    assert!(
        matches!(events.recv().await, Some(Event::Problem(error)) if error.path() == Some("pdf/SKILL.md"))
    );
    mine.content.remove("pdf");
    assert_eq!(events.recv().await, Some(Event::Added { name: name(), layer: layer("team") }));

    team.set(DOWN);
    sleep(10 * MINUTE).await;
    team.set(Fault::None);
    assert!(matches!(events.recv().await, Some(Event::LayerStale { layer, .. }) if layer == "team"));
    assert_eq!(events.recv().await, Some(Event::LayerRecovered { layer: layer("team") }));
    drop(stack);
    assert_eq!(events.recv().await, None);
}

#[tokio::test(start_paused = true)]
async fn a_listener_that_falls_behind_is_told() {
    let layer = Flaky::new([]);
    let stack = stack_of([("l", &layer)]).open_once().await.unwrap();
    let mut events = stack.events();
    for _ in 0..300 {
        layer.content.insert(skill("pdf"));
        stack.refresh().await.unwrap();
    }
    assert_eq!(events.recv().await, Some(Event::Missed));
}

#[tokio::test(start_paused = true)]
async fn polling_finds_what_no_signal_told_and_an_unchanged_layer_keeps_its_snapshot() {
    let layer = Flaky::new([skill("a")]);
    let stack =
        SkillStack::builder().add_layer(Layer::new("l", layer.clone()).watch(false)).open().await.unwrap();
    let before = stack.snapshot();
    sleep(5 * MINUTE).await;
    assert!(stack.snapshot().is_same(&before));
    assert!((10..=14).contains(&layer.calls()[0]), "{:?}", layer.calls());
    layer.content.insert(skill("b"));
    sleep(MINUTE).await;
    assert_eq!(stack.snapshot().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn any_fault_leaves_the_winner_and_the_layer_recovers_by_itself() {
    let faults =
        [DOWN, Fault::Hangs, Fault::Fails(ErrorKind::Denied), Fault::Fails(ErrorKind::SourceMissing)];
    let (mine, team) = (Flaky::new([skill("pdf")]), Flaky::new([skill("pdf")]));
    let builder = SkillStack::builder().add_layer(Layer::new("mine", mine.clone()).allow_missing(true));
    let stack = builder.layer("team", team.clone()).open().await.unwrap();
    for (round, fault) in faults.into_iter().enumerate() {
        let lists_before = mine.calls()[0];
        mine.set(fault);
        team.content.insert(skill(&format!("new-{round}")));
        sleep(10 * MINUTE).await;
        assert_eq!(stack.health()[0].state, LayerState::Stale);
        assert_eq!(stack.snapshot().get("pdf").unwrap().layer(), "mine");
        assert_eq!(stack.snapshot().len(), round + 2, "the other layer goes on");
        assert!(mine.calls()[0] - lists_before < 40, "retries back off");
        assert!(stack.is_ready());
        mine.set(Fault::None);
        sleep(2 * MINUTE).await;
        assert_eq!(
            (stack.health()[0].state, stack.health()[0].last_error.clone()),
            (LayerState::Fresh, None)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_skill_that_one_listing_misses_uncovers_nothing() {
    let (mine, team) = (Flaky::new([skill("pdf")]), Flaky::new([skill("pdf")]));
    let stack = stack_of([("mine", &mine), ("team", &team)]).open().await.unwrap();
    sleep(MINUTE).await;
    let mut events = stack.events();
    mine.state.glimpses.lock().unwrap().push_back(memory([]));
    mine.content.insert(skill("csv"));
    assert_eq!(events.recv().await, Some(Event::Added { name: "csv".into(), layer: "mine".into() }));
    mine.content.remove("pdf");
    assert!(matches!(events.recv().await, Some(Event::WinnerChanged { to, .. }) if to == "team"));
}

#[tokio::test(start_paused = true)]
async fn refreshes_that_come_together_share_a_listing() {
    let layer = Flaky::new([]);
    let stack = stack_of([("l", &layer)]).open_once().await.unwrap();
    layer.set(Fault::Hangs);
    let outcomes = join_all((0..20).map(|_| stack.refresh())).await;
    assert!(
        outcomes.iter().all(|it| it.as_ref().is_err_and(|error| error.message().contains("did not answer")))
    );
    assert_eq!(layer.calls()[0], 3, "the open, the first caller, and one for all that came during it");
}

#[tokio::test(start_paused = true)]
async fn dropping_the_stack_ends_its_tasks_and_frees_its_layers() {
    let layer = Flaky::new([skill("pdf")]);
    let stack = stack_of([("l", &layer)]).open().await.unwrap();
    stack.snapshot().load("pdf").await.unwrap();
    layer.set(Fault::Hangs);
    sleep(MINUTE).await;
    drop(stack);
    sleep(Duration::from_millis(1)).await;
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
    assert_eq!(Arc::strong_count(&layer.state), 1);
}

#[tokio::test]
async fn a_stack_that_is_stale_for_too_long_is_not_ready() {
    let layer = Flaky::new([]);
    let stack = stack_of([("l", &layer)]).max_staleness(Duration::from_millis(1)).open_once().await.unwrap();
    sleep(Duration::from_millis(5)).await;
    assert!(stack.is_ready());
    layer.set(DOWN);
    stack.refresh().await.unwrap_err();
    assert!(!stack.is_ready());
}

#[tokio::test(start_paused = true)]
async fn a_layer_that_fails_an_explicit_refresh_is_retried_before_its_next_poll() {
    let layer = Flaky::new([]);
    let seldom = Layer::new("l", layer.clone()).watch(false).refresh_every(60 * MINUTE);
    let stack = SkillStack::builder().add_layer(seldom).open().await.unwrap();
    sleep(MINUTE).await;
    layer.set(DOWN);
    stack.refresh().await.unwrap_err();
    layer.set(Fault::None);
    sleep(MINUTE).await;
    assert_eq!(stack.health()[0].state, LayerState::Fresh);
}

#[tokio::test(start_paused = true)]
async fn the_timeout_counts_from_the_last_progress_up_to_twenty_times_its_length() {
    for (progress, waited) in [(0, 30), (1, 33), (100, 132), (1000, 600)] {
        let (layer, start) = (Flaky::new([skill("pdf")]), tokio::time::Instant::now());
        layer.set(Fault::StallsAfter(progress));
        let error = stack_of([("slow", &layer)]).open_once().await.unwrap_err();
        assert_eq!((error.kind(), start.elapsed().as_secs()), (ErrorKind::Unavailable, waited));
    }
}
