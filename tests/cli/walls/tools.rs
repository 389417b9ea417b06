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
