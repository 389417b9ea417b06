//! A run has a `/tmp` of its own, by that very name.

use std::path::Path;

use crate::{UNREADABLE, on_each_kernel};

#[test]
fn a_literal_path_in_tmp_works_and_leaves_the_hosts_alone() {
    on_each_kernel(|project| {
        let hosts = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        let own = format!("{}.own", hosts.path().display());
        let script = format!(
            "mkdir {own}; echo 'echo ran' >{own}/x; chmod +x {own}/x; {own}/x; test -f {own}/x; ln -s x {own}/link
            readlink {own}/link; stat -c %s {own}/x; ls {own} | xargs; cp own.txt {own}; mv {own}/own.txt back; cat back
            cd {own}; echo; test $(/bin/pwd) = {own}; ./x; git init -q; git status -s x; cd /tmp; cat {own}/../$(basename {own})/x"
        );
        assert_eq!(project.shell(&script).value(), "ran\nx\n9\nlink x\nown\nran\n?? x\necho ran");
        assert!(Path::new(&own).symlink_metadata().is_err());
        let from_snippet = format!("fs.writeFileSync('{own}/y', 'y'); await $({{ cwd: '{own}' }})`cat y; ./x`");
        assert_eq!(project.run(&from_snippet).value(), "yran");

        let hosts = hosts.path().display();
        project.shell(&format!("cat {hosts}")).assert_command_failed(UNREADABLE);
        assert_eq!(project.shell(&format!("echo own >{hosts}; cat {hosts}")).value(), "own");
        assert_eq!(project.read(hosts.to_string()), "");
    });
}

#[test]
fn var_tmp_is_private_too() {
    on_each_kernel(|project| {
        let hosts = tempfile::NamedTempFile::new_in("/var/tmp").unwrap();
        let hosts = hosts.path().display();
        project.shell(&format!("cat {hosts}")).assert_command_failed(UNREADABLE);
        let script =
            format!("echo own >{hosts}; cd $(mktemp -d /var/tmp/case-XXXXXX); echo 'cat {hosts}' >x; chmod +x x; ./x");
        assert_eq!(project.shell(&script).value(), "own");
        assert_eq!(project.run(&format!("fs.readFileSync('{hosts}', 'utf8')")).value(), "own\n");
        assert_eq!(project.read(hosts.to_string()), "");
    });
}
