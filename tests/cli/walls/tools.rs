//! Each tool finds the user's settings at their usual path, without the credentials in them.

use kit::kernel::Kernel;
use kit::project::Project;

use super::SECRET;

const INDEX: &str = "https://packages.example.test/";

#[test]
fn a_private_index_is_kept_and_its_password_is_not() {
    let url = INDEX.replace("://", &format!("://me:{SECRET}@"));
    let files = [
        (".bunfig.toml", format!("[install]\nregistry = {{ url = '{INDEX}', token = '{SECRET}' }}")),
        (".condarc", format!("channels:\n  - {url}")),
        (".config/go/env", format!("GOPROXY={url}")),
        (".config/pip/pip.conf", format!("[global]\nindex-url = {url}")),
        (".config/pnpm/config.yaml", format!("registry: {url}")),
        (".config/pnpm/rc", format!("registry={INDEX}\n//packages.example.test/:_authToken={SECRET}")),
        (".config/pypoetry/config.toml", format!("[repositories.own]\nurl = '{url}'")),
        (".config/uv/uv.toml", format!("[[index]]\nurl = '{url}'")),
        (
            ".bundle/config",
            format!("---\nBUNDLE_MIRROR__ALL: \"{INDEX}\"\nBUNDLE_GEMS__EXAMPLE__TEST: \"me:{SECRET}\""),
        ),
        (".gradle/gradle.properties", format!("own={url}\nownPassword={SECRET}")),
        (".gemrc", format!(":sources:\n- {url}")),
        (
            ".m2/settings.xml",
            format!(
                "<settings><server><password>{SECRET}</password></server><mirror><url>{INDEX}</url></mirror></settings>"
            ),
        ),
        (".yarnrc", format!("registry \"{INDEX}\"\n\"//packages.example.test/:_authToken\" \"{SECRET}\"")),
        (".yarnrc.yml", format!("npmRegistryServer: {INDEX}\nnpmAuthToken: {SECRET}")),
    ];
    for kernel in Kernel::each([Kernel::THIS, Kernel::UBUNTU_24]) {
        let project = Project::new().on_kernel(kernel);
        files.iter().for_each(|(name, text)| _ = project.write(project.home().join(name), text));
        project.write("../.config/pypoetry/auth.toml", SECRET).write("../.config/pnpm/auth.ini", SECRET);
        let names = Vec::from_iter(files.iter().map(|(name, _)| *name)).join(" ");
        let run = project.shell(&format!("cd; cat {names} .config/*/auth.* || true"));
        assert!(!run.text().contains(SECRET), "{}", run.text());
        assert_eq!(project.shell(&format!("cd; grep -l packages.example.test {names} | xargs")).value(), names);
    }
}

#[test]
fn a_program_whose_settings_are_hidden_gets_a_note_and_one_that_has_them_does_not() {
    for kernel in Kernel::each([Kernel::THIS, Kernel::UBUNTU_24]) {
        let project = Project::new().on_kernel(kernel);
        for name in [".config/acme/settings", ".widgetrc", ".gradle/init.d/a.gradle", ".config/pip/pip.conf", ".npmrc"]
        {
            project.write(project.home().join(name), "");
        }
        project.prepare("for name in acme widget gradlew pip npm; do echo true >$name; chmod +x $name; done");
        let notes =
            |flags: &[&str], line: &str| project.run_with(flags, &format!("await $`{line}`")).assert_ok().notes();
        for (program, place) in [("acme", ".config/acme"), ("widget", ".widgetrc"), ("gradlew", ".gradle/init.d")] {
            let (line, place) =
                (format!("true && ./{program} build"), project.home().join(place).display().to_string());
            let note = notes(&[], &line);
            assert!(note.contains(&format!("{program} ran without your settings in {place}")), "{note}");
            assert!(note.contains(&format!("--allow-read {place}")), "{note}");
            assert_eq!(notes(&["--allow-read", &place], &line), "");
        }
        assert_eq!(notes(&[], "./pip list; ./npm test; echo acme"), "");
        assert!(notes(&["--deny-read", "~/.config/pip"], "./pip list").contains("pip ran without your settings"));
    }
}

#[test]
fn a_lookup_of_a_hosts_process_gets_a_note() {
    const NOTE: &str = "only its own processes";
    for kernel in Kernel::each([Kernel::THIS, Kernel::UBUNTU_24]) {
        let (project, hosts) = (Project::new().on_kernel(kernel), std::process::id());
        project.run("await $`pgrep postgres`.nothrow()").assert_note(NOTE);
        project.shell(&format!("kill -0 {hosts}")).assert_note(NOTE);
        project.run(&format!("try {{ process.kill({hosts}, 0) }} catch {{}}")).assert_note(NOTE);
        assert_eq!(project.shell("sleep 5 & kill $!; wait $! || echo ps").notes(), "");
    }
}
