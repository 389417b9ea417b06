//! Seeded, so that a failure repeats. Each message holds the case that failed.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use fastrand::Rng;
use run_code_config::{Config, ConfigError, Scope};
use run_code_policy::{Access, Profile, Right};
use serde_json::{Value, json};

use crate::support::{GLOBAL, LOCAL, World, right, text};

#[rustfmt::skip]
const PATHS: &[&str] = &[
    ".", "src", "src/deep", "absent/deep", ".git", ".git/hooks", ".pi", ".vscode", "node_modules", "inward", "outward",
    "~", "~/docs", "~/alias", "~/.ssh", "~/.ssh/key", "~/.later", "~/.cargo", "~/.cargo/credentials.toml",
    "~/.cargo/config.toml", "~/.npmrc", "~/.m2", "~/.m2/settings.xml", "~/.pi", "~/.pi/agent", "~/.local",
    "/", "/etc", "/etc/shadow", "/usr", "/run", "/dev", "/dev/null", "/proc/sys", "/tmp", "/tmp/absent/deep",
];
const ENTRIES: &[&str] =
    &["*", "*:80", "a.test", "a.test:443", "*.a.test", "localhost", "127.0.0.1", "192.0.2.0/24", "192.0.2.1:80", "::1"];
const HOSTS: &[&str] = &["a.test", "x.a.test", "b.test", "localhost", "127.0.0.1", "192.0.2.1", "198.51.100.1", "::1"];
const VARIABLES: &[&str] = &["A_KEY", "PLAIN", "A_*", "*"];

fn lived_in() -> World {
    let mut world = World::new();
    for file in ["src/deep/a", ".git/hooks/a", ".vscode/a", "node_modules/a", "~/docs/a", "~/.ssh/key"] {
        world.write(file, "");
    }
    for file in ["~/.cargo/credentials.toml", "~/.cargo/config.toml", "~/.npmrc", "~/.m2/settings.xml"] {
        world.write(file, "token = 'fake'\n");
    }
    world.link("inward", "src/deep").link("outward", "~/.ssh").link("~/alias", "~/docs");
    world.write(GLOBAL, "{}").write(LOCAL, "{}");
    world.env("A_KEY", "fake").env("PLAIN", "plain");
    world
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn some(rng: &mut Rng, choices: &[&str]) -> Value {
    (0..pick(rng, &[0, 0, 1, 1, 3])).map(|_| pick(rng, choices)).collect()
}

fn layer(rng: &mut Rng) -> Value {
    let mut layer = json!({
        "profile": pick(rng, &Profile::ALL).name(),
        "allow": {
            "read": some(rng, PATHS), "write": some(rng, PATHS), "net": some(rng, ENTRIES),
            "env": some(rng, VARIABLES), "tools": some(rng, &["bash"]), "shell": rng.bool(),
        },
        "deny": { "read": some(rng, PATHS), "write": some(rng, PATHS), "net": some(rng, ENTRIES) },
        "limits": {
            "memoryMb": rng.u32(1..256), "cpuMs": rng.u32(1..30_000), "timeoutMs": rng.u32(1..600_000),
        },
        "requireJail": rng.bool(),
        "packages": { "ms": "*" },
    });
    layer.as_object_mut().unwrap().retain(|_, _| rng.u8(..3) > 0);
    layer
}

fn entries<'l>(layer: &'l Value, group: &str, list: &str) -> impl Iterator<Item = &'l str> + use<'l> {
    layer[group][list].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn as_flags(layer: &Value) -> String {
    let mut flags = Vec::from_iter(layer["profile"].as_str().map(|profile| format!("--profile {profile}")));
    for group in ["allow", "deny"] {
        for list in ["read", "write", "net", "env"] {
            flags.extend(entries(layer, group, list).map(|entry| format!("--{group}-{list} {entry}")));
        }
    }
    flags.join(" ")
}

fn real(world: &World, path: &str) -> PathBuf {
    world.path(path).canonicalize().unwrap_or_else(|_| world.path(path))
}

fn probes(world: &World) -> Vec<PathBuf> {
    PATHS.iter().map(|path| real(world, path)).flat_map(|path| [path.join("new"), path]).collect()
}

fn connections() -> impl Iterator<Item = (&'static str, u16)> {
    HOSTS.iter().flat_map(|&host| [(host, 80), (host, 443)])
}

#[test]
fn deny_always_wins() {
    let (mut world, mut rng) = (lived_in(), Rng::with_seed(1));
    let probes = probes(&world);
    let covered = |entry: &'static str| {
        let alone = world.policy(&format!("--profile none --allow-net {entry}"));
        (entry, Vec::from_iter(connections().filter(|(host, port)| alone.check_host(host, *port).is_ok())))
    };
    let covered = std::collections::HashMap::<_, _>::from_iter(ENTRIES.iter().copied().map(covered));
    for _ in 0..300 {
        world.machine.namespaces = rng.bool();
        let layers = [(); 3].map(|()| layer(&mut rng));
        let flags = as_flags(&layers[2]) + pick(&mut rng, &["", " --trust"]);
        let policy = world.write(GLOBAL, layers[0].to_string()).write(LOCAL, layers[1].to_string()).policy(&flags);
        let case = format!("{} {} {flags}", layers[0], layers[1]);
        for layer in &layers {
            for (list, most) in [("read", Right::Hidden), ("write", Right::Read)] {
                for denied in entries(layer, "deny", list).map(|entry| real(&world, entry)) {
                    for probe in probes.iter().filter(|probe| probe.starts_with(&denied)) {
                        assert!(right(&policy, probe) <= most, "{probe:?} under {case}");
                    }
                    // Moving a parent would take the path out from under its rule.
                    for moved in denied.ancestors().filter(|moved| policy.host_path(moved) == *moved) {
                        assert!(!policy.allows(Access::Remove, moved), "{moved:?} under {case}");
                    }
                }
            }
            for (host, port) in entries(layer, "deny", "net").flat_map(|entry| &covered[entry]) {
                let loopback = "127.0.0.1".parse().unwrap();
                let verdict = policy.check_host(host, *port).and_then(|()| match *host {
                    "localhost" => policy.check_address(host, loopback, *port).and(policy.check_host("::1", *port)),
                    _ => Ok(()),
                });
                assert!(verdict.is_err(), "{host}:{port} under {case}");
            }
        }
    }
}

/// What a run gets of the host, each as a number that grows with it.
fn powers(settings: &Config, probes: &[PathBuf]) -> Vec<(String, u64)> {
    let Config { policy, limits, .. } = settings;
    let of_host = |probe: &PathBuf| if policy.host_path(probe) == *probe { right(policy, probe) as u64 } else { 0 };
    let passes = |name: &str| !settings.withheld.iter().any(|other| other == name);
    let others = [
        ("commands", policy.commands.into()),
        ("reach", policy.network.reach() as u64),
        ("listening", policy.check_listen(Ipv4Addr::LOCALHOST.into()).is_ok().into()),
        ("A_KEY", passes("A_KEY").into()),
        ("PLAIN", passes("PLAIN").into()),
        ("memory", limits.memory_mb.into()),
        ("cpu", limits.cpu_ms),
        ("wall", limits.timeout_ms),
        ("weak jail", (!settings.require_jail).into()),
        ("packages", settings.packages.iter().filter(|set| set.scope == Scope::Project).count() as u64),
        ("tools", settings.tools.len() as u64),
    ];
    let files = probes.iter().map(|probe| (text(probe), of_host(probe)));
    let hosts =
        connections().map(|(host, port)| (format!("{host}:{port}"), policy.check_host(host, port).is_ok().into()));
    files.chain(hosts).chain(others.map(|(name, power)| (name.to_owned(), power))).collect()
}

#[test]
fn an_untrusted_project_file_never_widens_anything() {
    let (mut world, mut rng) = (lived_in(), Rng::with_seed(2));
    let (probes, mut widened_by_trust) = (probes(&world), 0);
    for _ in 0..300 {
        world.machine.namespaces = rng.bool();
        let (global, local) = (layer(&mut rng), layer(&mut rng));
        let flags = if rng.bool() { as_flags(&layer(&mut rng)) } else { String::new() };
        let without = powers(&world.write(GLOBAL, global.to_string()).write(LOCAL, "{}").load(&flags), &probes);
        let widened = |flags: &str| {
            let with = powers(&world.write(LOCAL, local.to_string()).load(flags), &probes);
            with.into_iter().zip(&without).find(|(with, without)| with.1 > without.1).map(|(with, _)| with.0)
        };
        assert_eq!(widened(&flags), None, "{global} {local} {flags}");
        widened_by_trust += usize::from(widened(&format!("{flags} --trust")).is_some());
    }
    assert!(widened_by_trust > 150, "only {widened_by_trust} of the files tried to widen anything");
}

/// The same absolute path, with detours.
fn respell(rng: &mut Rng, path: &str) -> String {
    let detours = ["/", "/", "//", "/./", "/absent/../"];
    let parts = path.split('/').filter(|name| !name.is_empty());
    String::from_iter(parts.map(|name| format!("{}{name}", pick(rng, &detours))))
        + pick(rng, &["/", "/.", "/absent/.."])
}

#[test]
fn a_decision_does_not_depend_on_how_a_path_is_spelled() {
    let (world, mut rng) = (lived_in(), Rng::with_seed(3));
    let probes = probes(&world);
    let alias = text(&world.home.with_file_name("alias"));
    world.link(&alias, "~");
    for _ in 0..300 {
        let mut entry = || pick(&mut rng, PATHS);
        let (allowed, denied, profile) = (real(&world, entry()), real(&world, entry()), pick(&mut rng, &Profile::ALL));
        let (allow, deny) = (pick(&mut rng, &["read", "write"]), pick(&mut rng, &["read", "write"]));
        let flags = |allowed: &str, denied: &str| {
            format!("--profile {profile} --allow-{allow} {allowed} --deny-{deny} {denied}")
        };
        let plain = world.policy(&flags(&text(&allowed), &text(&denied)));
        let mut other = |path: &PathBuf| match path.strip_prefix(&world.home) {
            Ok(rest) => pick(&mut rng, &["~", "..", &alias]).to_owned() + &respell(&mut rng, &text(rest)),
            Err(_) => respell(&mut rng, &text(path)),
        };
        let respelled = flags(&other(&allowed), &other(&denied));
        let policy = world.policy(&respelled);
        for probe in &probes {
            let spelled = PathBuf::from(respell(&mut rng, &text(probe)));
            assert_eq!(right(&policy, &spelled), right(&plain, probe), "{spelled:?} under {respelled}");
        }
    }
}

fn spell_address(rng: &mut Rng, address: Ipv4Addr) -> String {
    let ([a, b, c, d], number) = (address.octets(), address.to_bits());
    match rng.u8(..9) {
        0 => number.to_string(),
        1 => format!("{number:#x}"),
        2 => format!("0{a:o}.0X{b:X}.{c}.0{d:o}"),
        3 => format!("{a}.{}", number & 0xff_ffff),
        4 => format!("{address}."),
        5 => format!("::ffff:{address}"),
        6 => format!("[::FFFF:{:x}:{:x}]", number >> 16, number & 0xffff),
        7 => format!("{a}。{b}。{c}。{d}"),
        _ => address.to_string(),
    }
}

fn spell_name(rng: &mut Rng, name: &str) -> String {
    let name = if rng.bool() { name.to_owned() } else { name.replace("bücher", "xn--bcher-kva") };
    let letters =
        name.chars().map(|letter| if rng.bool() { letter.to_uppercase().to_string() } else { letter.to_string() });
    String::from_iter(letters) + pick(rng, &["", "."])
}

#[test]
fn a_decision_does_not_depend_on_how_a_host_is_spelled() {
    let (world, mut rng) = (World::new(), Rng::with_seed(4));
    for _ in 0..150 {
        let address = Ipv4Addr::new(pick(&mut rng, &[10, 127, 192]), rng.u8(..), rng.u8(..), rng.u8(..));
        let (list, name) = (pick(&mut rng, &["allow", "deny"]), pick(&mut rng, &["a.test", "bücher.test"]));
        let flags =
            format!("--{list}-net {} --{list}-net {}", spell_address(&mut rng, address), spell_name(&mut rng, name));
        let policy = world.policy(&flags);
        for _ in 0..10 {
            let neighbour = Ipv4Addr::from_bits(address.to_bits() ^ 1);
            let listed = [spell_address(&mut rng, address), spell_name(&mut rng, name)];
            let others = [spell_address(&mut rng, neighbour), spell_name(&mut rng, "b.test")];
            for (hosts, expected) in [(listed, list == "allow"), (others, list == "deny")] {
                for host in hosts {
                    assert_eq!(policy.check_host(&host, 80).is_ok(), expected, "{host} under {flags}");
                }
            }
        }
    }
}

fn damaged(rng: &mut Rng, sample: &str) -> Vec<u8> {
    let pieces = [
        "\"", "\\", "{", "}", "[", "]", ",", ":", "/", "//", "/*", "#", "=", "\r", "\n", "\0", "\u{feff}", "é", "😀",
        "\\ud800", "\\u", "-", "1e999", "0x", "null", "~", "..", "@", "://", "*", "%",
    ];
    let mut bytes = sample.as_bytes().to_vec();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..=bytes.len());
        let end = bytes.len().min(at + pick(rng, &[0, 0, 1, 5, 1000]));
        let piece = if rng.u8(..10) == 0 { vec![rng.u8(..)] } else { pick(rng, &pieces).into() };
        bytes.splice(at..end, piece);
    }
    bytes
}

#[test]
fn a_damaged_config_loads_or_is_refused_with_its_place() {
    let (world, mut rng, mut loaded) = (World::new(), Rng::with_seed(5), 0);
    for _ in 0..1000 {
        let sample = format!("// é\n{:#}", layer(&mut rng));
        let bytes = damaged(&mut rng, &sample);
        match world.write(LOCAL, &bytes).try_load("--trust") {
            Ok(_) => loaded += 1,
            Err(ConfigError::Invalid { line, .. }) => assert!(line <= sample.lines().count() + 3),
            Err(other) => panic!("{other} for {}", bytes.escape_ascii()),
        }
    }
    assert!((10..950).contains(&loaded), "{loaded} loaded");
}

#[test]
fn damaged_files_of_other_tools_stop_no_run_and_open_nothing() {
    let git = "[core]\n\thooksPath = \"a b\" ; c\n\tworktree = ..\n[includeIf \"x\\\"y\"]\n\tpath = ../.gitmodules\n\
        [submodule \"s\"]\n\tpath = s\\\nub\n";
    let samples = [
        (".git/config", git),
        (".gitmodules", git),
        ("~/.gitconfig", git),
        (".git/commondir", "../.git\n"),
        ("~/.npmrc", "registry=https://a:b/c://d:e@f@g/\n//a.test/:_authToken=x\n"),
        ("~/.cargo/config.toml", "[a.b]\nc = ['https://d:e@f', { token = 'x' }]\n[[g]]\nh = 1\n"),
    ];
    let (world, mut rng) = (World::new(), Rng::with_seed(6));
    world.write("~/.ssh/key", "");
    for _ in 0..200 {
        let files = samples.map(|(file, sample)| (file, damaged(&mut rng, sample)));
        files.iter().for_each(|(file, bytes)| _ = world.write(file, bytes));
        let policy = world.policy("");
        let rights = ["~/.ssh/key", "~/notes", ".pi/a"].map(|path| right(&policy, &world.path(path)));
        assert_eq!(rights, [Right::Hidden, Right::Hidden, Right::Read], "{files:?}");
    }
}
