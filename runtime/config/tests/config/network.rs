//! Decisions only: no name is looked up and no connection is made.

use run_code_policy::Front::CommandLine;
use run_code_policy::{Policy, Reach};

use crate::support::{LOCAL, World, assert_says, text};

fn policy(flags: &str) -> Policy {
    World::new().policy(flags)
}

/// As if `host` had resolved to `address`.
fn admits(policy: &Policy, host: &str, address: &str) -> bool {
    policy.check_address(host, address.parse().unwrap(), 80).is_ok()
}

#[test]
fn listed_hosts_add_to_a_profile_but_restrict_workspace() {
    let cases = [
        ("--profile none", Reach::None, [false, false]),
        ("--profile read-only", Reach::None, [false, false]),
        ("", Reach::Open, [true, true]),
        ("--profile host", Reach::Open, [true, true]),
        ("--profile none --allow-net a.test", Reach::Filtered, [true, false]),
        ("--profile read-only --allow-net *", Reach::Open, [true, true]),
        ("--allow-net a.test", Reach::Filtered, [true, false]),
        ("--profile host --allow-net a.test", Reach::Open, [true, true]),
        ("--deny-net a.test", Reach::Filtered, [false, true]),
        ("--profile host --allow-net a.test --deny-net a.test", Reach::Filtered, [false, true]),
    ];
    for (flags, reach, expected) in cases {
        let policy = policy(flags);
        let reached = ["a.test", "b.test"].map(|host| policy.check_host(host, 80).is_ok());
        assert_eq!((policy.network.reach(), reached), (reach, expected), "{flags}");
    }
}

#[test]
fn each_form_of_entry_covers_what_it_says() {
    let cases = [
        ("a.test", ("a.test", 1), ("sub.a.test", 1)),
        ("a.test:443", ("a.test", 443), ("a.test", 80)),
        ("*.a.test", ("x.y.a.test", 1), ("a.test", 1)),
        ("*.a.test", ("x.a.test", 1), ("xa.test", 1)),
        ("*:443", ("a.test", 443), ("a.test", 80)),
        ("bücher.test", ("xn--bcher-kva.test", 1), ("bucher.test", 1)),
        ("192.0.2.0/25", ("192.0.2.127", 1), ("192.0.2.128", 1)),
        ("192.0.2.9/24:22", ("192.0.2.1", 22), ("192.0.2.1", 23)),
        ("::ffff:192.0.2.0/120", ("192.0.2.1", 1), ("192.0.3.1", 1)),
        ("2001:db8::1", ("[2001:db8::1]", 1), ("2001:db8::2", 1)),
        ("[2001:db8::1]:22", ("2001:db8::1", 22), ("2001:db8::1", 23)),
        ("2001:db8::/32", ("2001:db8:1::", 1), ("2001:db9::", 1)),
    ];
    for (entry, inside, outside) in cases {
        for (list, expected) in [("allow", [true, false]), ("deny", [false, true])] {
            let policy = policy(&format!("--{list}-net {entry}"));
            assert_eq!(
                [inside, outside].map(|(host, port)| policy.check_host(host, port).is_ok()),
                expected,
                "{entry}"
            );
        }
    }
}

#[test]
fn an_entry_that_would_mean_something_else_is_refused() {
    let world = World::new();
    for entry in ["a.test/path", ".a.test", "a.*.test", "*a.test", "*.192.0.2.1", "a,b", "a.test:", "192.0.2.0/33"] {
        assert_says(&world.error(&format!("--deny-net {entry}")), &["--deny-net"]);
    }
    assert_says(&world.error("--deny-net 8080"), &["only a port", "*:8080"]);
}

#[test]
fn a_name_that_is_not_listed_is_refused_before_any_lookup() {
    let policy = policy("--allow-net 127.0.0.1 --allow-net 192.0.2.0/24 --allow-net db.test");
    assert!(policy.check_host("carries-data.a.test", 80).is_err() && !admits(&policy, "a.test", "192.0.2.1"));
    assert!(policy.check_host("db.test", 80).is_ok() && admits(&policy, "db.test", "198.51.100.1"));
    assert!(policy.check_host("localhost", 80).is_ok() && admits(&policy, "localhost", "127.0.0.1"));
    assert!(!admits(&policy, "localhost", "::1"));
}

#[test]
fn a_denied_address_is_denied_behind_any_name_or_gateway() {
    let policy = policy("--allow-net a.test --deny-net 192.0.2.1 --deny-net localhost");
    for address in
        ["192.0.2.1", "::ffff:192.0.2.1", "64:ff9b::192.0.2.1", "2002:c000:201::", "127.0.0.2", "0.0.0.0", "::"]
    {
        assert!(!admits(&policy, "a.test", address), "{address}");
    }
    assert!(admits(&policy, "a.test", "192.0.2.2"));
}

#[test]
fn link_local_addresses_are_refused_outside_host() {
    let [open, listed, host] =
        ["", "--allow-net a.test --allow-net 169.254.0.0/16 --allow-net ::/0", "--profile host"].map(policy);
    for address in ["169.254.0.1", "169.254.255.254", "::ffff:169.254.7.7", "64:ff9b::a9fe:707", "fe80::1", "febf::1"] {
        for policy in [&open, &listed] {
            assert_says(
                &policy.check_host(address, 80).unwrap_err().words(CommandLine),
                &["link-local", "--profile host"],
            );
            assert!(!admits(policy, "a.test", address), "{address}");
        }
        assert!(host.check_host(address, 80).is_ok() && admits(&host, "a.test", address));
    }
    for spelling in ["0xa9fe0707", "169.254.1799", "[fe80::1%eth0]"] {
        assert!(open.check_host(spelling, 80).is_err(), "{spelling}");
    }
    for neighbour in ["169.253.255.255", "169.255.0.0", "fec0::1"] {
        assert!(open.check_host(neighbour, 80).is_ok(), "{neighbour}");
    }
}

#[test]
fn a_run_listens_on_loopback_only() {
    let listens =
        |flags| ["127.0.0.1", "::1", "0.0.0.0"].map(|at| policy(flags).check_listen(at.parse().unwrap()).is_ok());
    assert_eq!(listens(""), [true, true, false]);
    assert_eq!(listens("--profile read-only"), [false; 3]);
    assert_eq!(listens("--profile host"), [true; 3]);
}

#[test]
fn a_denial_names_the_grant_that_works_or_the_deny_to_remove() {
    for (host, entry) in [("A.test.", "a.test:80"), ("2001:db8::1", "[2001:db8::1]:80")] {
        let denial = policy("--profile none").check_host(host, 80).unwrap_err();
        assert_says(
            &denial.remedy.words(CommandLine),
            &["--allow-net", &format!(r#""allow": {{"net": ["{entry}"]}}"#)],
        );
        assert!(policy(&format!("--profile none --allow-net {entry}")).check_host(host, 80).is_ok());
    }
    let world = World::new();
    let denial =
        world.write(LOCAL, r#"{"deny": {"net": ["*.test"]}}"#).policy("").check_host("a.test", 80).unwrap_err();
    assert_says(&denial.remedy.words(CommandLine), &[r#"remove "*.test" from deny.net"#, &text(&world.path(LOCAL))]);
}
