//! What is particular to S3.

use super::wire::{Wire, answer};
use super::{Kind, Site, messages, publish, record, state};
use crate::support::{World, noise};

fn endpoint(site: &Site) -> String {
    site.s3.as_ref().unwrap().endpoint.clone()
}

#[test]
fn without_credentials_nobody_is_asked_for_any() {
    let world = World::new();
    let mock = Wire::start(|_, _| answer("404 Not Found", "", ""));
    let a = world
        .clone("a")
        .with("AWS_ENDPOINT_URL", &mock.url)
        .with("AWS_METADATA_ENDPOINT", &mock.url);
    a.fails(
        &["pull", "s3://bucket/prefix"],
        3,
        "there are no S3 credentials",
    );
    assert_eq!(mock.take_count(), 0);
}

#[test]
fn settings_that_no_request_could_carry_are_named() {
    let world = World::new();
    let mock = Wire::start(|_, _| answer("404 Not Found", "", ""));
    let a = world
        .clone("a")
        .with("AWS_ENDPOINT_URL", &mock.url)
        .with("AWS_METADATA_ENDPOINT", &mock.url);
    let a = a
        .with("AWS_ACCESS_KEY_ID", "test")
        .with("AWS_SECRET_ACCESS_KEY", "test");
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_REGION"] {
        a.with(name, "pasted\r\n")
            .fails(&["pull", "s3://bucket/prefix"], 3, name);
    }
    a.with("AWS_ENDPOINT_URL", format!("{} ", mock.url)).fails(
        &["pull", "s3://bucket/prefix"],
        3,
        "AWS_ENDPOINT_URL",
    );
    assert_eq!(mock.take_count(), 0);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn wrong_credentials_and_a_missing_bucket_are_unknown_and_named() {
    let site = Site::new(Kind::S3);
    let a = site.founder("a");
    let wrong = noise(8, 20);
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] {
        let a = a.with(name, &wrong);
        a.fails(&["push"], 3, "refused the credentials");
        assert!(!format!("{:?}", a.nests(&["pull"])).contains(&wrong));
        assert_eq!(state(&a), "unknown");
    }
    a.ok(&["init", "--remote", "s3://absent/team"]);
    a.fails(&["push"], 3, "the bucket does not exist");
    assert_eq!(state(&a), "unknown");
}

#[test]
#[ignore = "needs SeaweedFS"]
fn throttled_requests_are_tried_again() {
    let site = Site::new(Kind::S3);
    let server = endpoint(&site);
    let throttled = Wire::start(move |request, number| match number % 6 {
        0 => answer("503 Slow Down", "", "<Error><Code>SlowDown</Code></Error>"),
        1 => answer("429 Too Many Requests", "", ""),
        _ => request.forward(&server),
    });
    publish(
        &site.founder("a").with("AWS_ENDPOINT_URL", &throttled.url),
        "second",
    );
    let b = site.clone("b").with("AWS_ENDPOINT_URL", &throttled.url);
    b.ok(&["resume", &site.remote]);
    assert_eq!(b.read("second.txt"), "the work of second\n");
    assert!(throttled.take_count() > 12);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn pushes_at_once_survive_on_a_server_that_refuses_conditional_requests() {
    let site = Site::new(Kind::S3);
    let server = endpoint(&site);
    let plain = Wire::start(move |request, _| {
        match [request.header("if-none-match"), request.header("if-match")] {
            ["", ""] => request.forward(&server),
            _ => answer("501 Not Implemented", "", ""),
        }
    });
    let machines = [("b", site.founder("a")), ("c", site.member("b"))];
    std::thread::scope(|scope| {
        for (name, machine) in &machines {
            scope.spawn(|| publish(&machine.with("AWS_ENDPOINT_URL", &plain.url), name));
        }
    });
    assert_eq!(
        messages(&site.member("c")),
        ["first", "b", "c"].map(String::from).into()
    );
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_listing_of_several_pages_is_read_to_its_end() {
    let site = Site::new(Kind::S3);
    let a = site.founder("a");
    let id = a.json(&["pull"])["nest"].as_str().unwrap().to_owned();
    // These sort before every file of the store, and fill the first page.
    site.s3
        .as_ref()
        .unwrap()
        .put_empty((0..1005).map(|number| format!("team/nests/{id}/a{number}")));
    publish(&a, "second");
    assert_eq!(messages(&site.member("b")).len(), 2);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_thousand_snapshots_cost_a_cold_start_few_requests() {
    let site = Site::new(Kind::S3);
    let a = site.founder("a");
    for number in 1..1000 {
        a.write("notes.txt", format!("step {number}\n"));
        a.ok(&["snapshot", "-m", &format!("step {number}")]);
        if number % 10 == 0 {
            a.ok(&["push"]);
        }
    }
    record(&a, "last");
    a.ok(&["push"]);
    let server = endpoint(&site);
    let counter = Wire::start(move |request, _| request.forward(&server));
    let b = site.clone("b").with("AWS_ENDPOINT_URL", &counter.url);
    b.ok(&["remote", "add", "--user", "team", &site.remote]);
    assert_eq!(b.json(&["pull"])["snapshots"], 1001);
    assert!(b.ok(&["context"]).contains("last"));
    let cold = counter.take_count();
    assert_eq!(state(&b), "current");
    let status = counter.take_count();
    println!("cold pull and context: {cold} requests; status: {status}");
    assert!(cold <= 25 && status <= 3);
}

#[test]
fn a_bucket_that_serves_a_file_without_credentials_takes_no_plain_nest() {
    let world = World::new();
    for (anonymous, said) in [
        ("200 OK", "is public"),
        ("503 Slow Down", "cannot tell who can read"),
    ] {
        let bucket = Wire::start(move |request, _| {
            assert!(request.body.is_empty(), "something was sent");
            if request.header("authorization").is_empty() {
                return answer(anonymous, "", "");
            }
            answer(
                "200 OK",
                "ETag: \"1\"\r\n",
                "<ListBucketResult></ListBucketResult>",
            )
        });
        let a = world
            .clone(&anonymous[..3])
            .with("AWS_ENDPOINT_URL", &bucket.url)
            .with("AWS_ACCESS_KEY_ID", "test")
            .with("AWS_SECRET_ACCESS_KEY", "test");
        a.ok(&["init", "--new", "--remote", "s3://bucket/team"]);
        a.fails(&["push"], 1, said);
    }
}
