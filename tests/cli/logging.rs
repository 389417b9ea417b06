//! `PI_RUN_CODE_LOG`.

use kit::project::Project;
use kit::shell::SECRET;

#[test]
fn the_log_is_off_until_it_is_asked_for_and_then_has_all_four_processes_and_no_secret() {
    let (project, site) = (Project::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/{SECRET}", site.local_addr().unwrap());
    drop(site);
    let code = format!(
        "await $`: {SECRET} $API_KEY`; await fetch('{url}', {{ headers: {{ authorization: '{SECRET}' }} }}).catch(() => {{}})"
    );
    let arguments = ["run", "--json", "--allow-env", "API_KEY", "-e", &code, "--", SECRET];
    assert_eq!(project.env("API_KEY", SECRET).env("SPRITES_TOKEN", SECRET).cli(&arguments).stderr, "");

    let log = project.env("PI_RUN_CODE_LOG", "trace").cli(&arguments).stderr;
    for source in ["run_code_supervisor", "run_code_jail::fork_server", "run_code_jail::init", "run_code_worker"] {
        assert!(log.contains(source), "nothing from {source} in {log}");
    }
    assert!(!log.contains(SECRET), "{log}");
}
