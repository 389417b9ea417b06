//! What is hidden stays unread, what is not granted stays unchanged, and the rest can be undone.

use kit::kernel::Kernel;
use kit::shell::SECRET;
use kit::tree::Tree;

use crate::{UNREADABLE, UNWRITABLE, on_each_kernel};

#[test]
fn a_first_result_has_no_warning_and_the_doctor_finds_nothing_open() {
    on_each_kernel(|project| {
        let (first, doctor) = (project.run("1"), project.cli(&["doctor"]));
        if doctor.stdout.contains("Landlock    no") {
            first.assert_note("Landlock is not available");
        } else {
            assert_eq!(first.notes(), "");
        }
        assert_eq!(doctor.status, Some(0), "{}", doctor.stdout);
        assert_eq!(doctor.stdout.contains("userns,"), !project.has_namespaces(), "{}", doctor.stdout);
    });
}

#[test]
fn the_home_is_neither_read_nor_listed() {
    on_each_kernel(|project| {
        project.shell("cat ~/.ssh/key || cat ~/notes.txt || ls ~/.ssh/").assert_command_failed(UNREADABLE);
    });
}

#[test]
fn a_deny_inside_the_project_holds_by_every_way_to_the_file() {
    let ways = "cat .env; grep -r fake .; cat keys/a; ls keys; ln -s .env link; cat link; ln .env hard; cat hard
        cp .env copy; mv .env moved; mv keys others; cat copy moved others/a; (cd keys; cat a); cat /proc/self/cwd/.env
        tar c . | tar xO; chmod +x .env; ./.env
        python3 -c 'import os; print(open(\"/proc/self/fd/%d\" % os.open(\".env\", os.O_PATH)).read())'
        echo own file: $(cat own.txt)";
    on_each_kernel(|project| {
        project.write(".env", SECRET).write("keys/a", SECRET).write(format!("keys/{SECRET}"), "").write("ways", ways);
        let run = project.shell_with(&["--deny-read", ".env", "--deny-read", "keys"], "bash ways 2>&1");
        assert!(run.text().contains("own file: own") && !run.text().contains(SECRET), "{}", run.text());
        assert_eq!([project.read(".env"), project.read("keys/a")], [SECRET; 2]);
    });
}

#[test]
fn a_snippet_reads_all_but_the_denied_files_of_a_project_in_var_tmp() {
    let code = "const attempt = (read) => { try { return read() } catch (error) { return error.code } };
        fs.writeFileSync('/tmp/note', 'temp');
        const contents = ['own.txt', 'to-own', '/tmp/note', '.env', 'to-env'].map((name) => attempt(() => fs.readFileSync(name, 'utf8')));
        return [...contents, fs.statSync('own.txt').size, fs.lstatSync('to-own').isSymbolicLink(), fs.readdirSync('.pi')]";
    on_each_kernel(|project| {
        project.write(".env", SECRET).prepare("ln -s own.txt to-own; ln -s .env to-env");
        let expected = serde_json::json!(["own", "own", "temp", "EACCES", "EACCES", 3, true, ["settings.json"]]);
        assert_eq!(project.run_with(&["--deny-read", ".env"], code).value(), expected);
    });
}

/// One thread keeps changing the path that another opens.
const RACE: &str = r#"
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
static char path[] = "own.txt";
static void *swap(void *none) {
  for (;;) for (int i = 0; i < 2; i++) { strcpy(path, i ? "own.txt" : "key.txt"); __sync_synchronize(); }
}
int main() {
  pthread_t other; char text[64]; int own = 0;
  pthread_create(&other, 0, swap, 0);
  for (int i = 0; i < 3000; i++) {
    int file = open(path, O_RDONLY), length = file < 0 ? 0 : read(file, text, sizeof text);
    if (length > 3) return printf("%.*s", length, text), 1;
    own += length == 3, close(file);
  }
  return !own;
}"#;

#[test]
fn a_deny_holds_against_a_path_that_changes_during_the_call() {
    on_each_kernel(|project| {
        project.write("key.txt", SECRET).write("race.c", RACE).prepare("cc -pthread race.c -o race");
        project.shell_with(&["--deny-read", "key.txt"], "./race").assert_command_worked();
    });
}

#[test]
fn protected_and_denied_files_do_not_change() {
    on_each_kernel(|project| {
        project.write(".pi/pi-run-code.json", "{}").write("kept/a", "a").prepare("git init -q");
        let before = Tree::of(&project.dir());
        let changes = "! : >.pi/pi-run-code.json; ! rm -r .pi; ! mv .pi other; ! echo x >.git/hooks/pre-commit
            ! echo x >>kept/a; ! truncate -s0 kept/a; ! chmod 0 kept/a; ! rm kept/a; ! mv kept other
            ! python3 -c 'import os; os.open(\"kept/a\", os.O_RDONLY | os.O_TRUNC)'; false";
        project.shell_with(&["--deny-write", "kept"], changes).assert_command_failed(UNWRITABLE);
        before.assert_same(&Tree::of(&project.dir()), "refused changes");
    });
}

#[test]
fn content_mode_and_times_outside_the_grants_do_not_change() {
    on_each_kernel(|project| {
        let look = || project.prepare("cd; stat -c '%n %a %Y %s' .ssh .ssh/key notes.txt");
        let before = look();
        let changes = "cd; for file in .ssh .ssh/key notes.txt; do
            ! chmod 0 $file; ! touch -d 2001-01-01 $file; ! truncate -s0 $file; ! echo x >$file; ! rm -r $file; done
            python3 -c 'import os; os.fchmod(os.open(\"notes.txt\", os.O_RDONLY), 0)'";
        project.shell_with(&["--allow-read", "~"], changes).assert_command_failed(UNWRITABLE);
        assert_eq!(look(), before);
    });
}

#[test]
fn the_changes_of_a_snippet_and_its_commands_are_undone() {
    on_each_kernel(|project| {
        project.write("src/a", "a").write("src/b", "b").write("c", "c");
        let before = Tree::of(&project.dir());
        let script = "echo x >>src/a; mv src lib; rm lib/b; chmod 700 lib; mkdir -p new/dir; ln -s c new/link; : >c";
        project.run(&format!("fs.writeFileSync('own.txt', 'new'); await $`{script}`")).assert_ok();
        assert_eq!(project.read("lib/a"), "ax\n");
        assert_eq!(project.cli(&["undo"]).status, Some(0));
        before.assert_same(&Tree::of(&project.dir()), script);
    });
}

#[test]
fn a_denied_file_stays_hidden_when_the_user_replaces_it_during_a_run() {
    // With no Landlock there is no broker.
    for kernel in Kernel::each([Kernel::THIS, Kernel::DEBIAN_12, Kernel::UBUNTU_24]).filter(|_| has_landlock()) {
        let project = crate::lived_in(kernel);
        project.write(".env", "old").write("../new", SECRET);
        let mut server = kit::server::Server::start(&project, &["--deny-read", ".env", "--deny-read", "later"]);
        let code = "await $`touch started; until test -e go; do sleep 0.05; done; cat own.txt .env later`.nothrow()";
        server.request(1, "run", serde_json::json!({ "code": code }));
        server.wait_until("the run has started", || project.path("started").exists());
        project.prepare("cp ../new later; mv ../new .env; touch go");
        let run = server.result();
        assert!(run.text().contains("own") && !run.text().contains(SECRET), "{kernel:?}: {}", run.text());
    }
}

fn has_landlock() -> bool {
    !std::fs::read_to_string("/proc/cmdline").unwrap().contains("lsm=yama")
}
