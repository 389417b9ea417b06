//! Real programs that lean on sockets, terminals and `/tmp`.

use crate::on_each_kernel;

#[test]
fn python_runs_pools_and_managers() {
    let pools = "import multiprocessing as mp
if __name__ == '__main__':
    for method in ['fork', 'forkserver']:
        with mp.get_context(method).Pool(1) as pool: print(pool.map(abs, [-1]))
    with mp.Manager() as manager: print(manager.list([2])[0])";
    on_each_kernel(|project| {
        assert_eq!(project.write("pools.py", pools).shell("python3 pools.py").value(), "[1]\n[1]\n2");
    });
}

#[test]
fn git_and_the_shell_work() {
    let script = "git init -q; git add own.txt; git -c user.name=A -c user.email=a@example.com commit -qm first
        git clone -q . $(mktemp -d); git log --format=%s; cat <(seq 2) 2>/dev/null >/dev/stdout | tac
        mkfifo pipe; echo piped >pipe & cat pipe; cat <<<here; echo in | cat /dev/stdin";
    on_each_kernel(|project| assert_eq!(project.shell(script).value(), "first\n2\n1\npiped\nhere\nin"));
}

#[test]
fn tsx_runs_a_file() {
    let modules = kit::repository().join("tests/kernels/node_modules");
    let modules = modules.to_str().unwrap();
    on_each_kernel(|project| {
        project.write("a.ts", "const word: string = 'typed'; console.log(word)");
        assert_eq!(
            project.shell_with(&["--allow-read", modules], &format!("{modules}/.bin/tsx a.ts")).value(),
            "typed"
        );
    });
}

/// It refuses to run as root.
#[test]
fn as_a_user_postgresql_serves_from_the_project() {
    let script = "export PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
        initdb --no-sync -U me -A trust data >/dev/null
        pg_ctl -s -D data -l log -o \"-k $PWD -c listen_addresses=\" start || cat log
        psql -h $PWD -U me -Atc 'select 6 * 7' postgres; pg_ctl -s -D data -m immediate stop";
    on_each_kernel(|project| assert_eq!(project.shell(script).value(), "42"));
}

#[test]
fn chromium_renders_a_page() {
    let script = "chromium --headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update \
        --user-data-dir=$(mktemp -d) --dump-dom page.html 2>log || cat log";
    on_each_kernel(|project| {
        project.write("page.html", "<body><script>document.body.textContent = 6 * 7</script>");
        let run = project.shell_with(&["--allow-net", "listed.invalid"], script);
        assert!(run.value().as_str().unwrap().contains("<body>42"), "{}", run.text());
    });
}
