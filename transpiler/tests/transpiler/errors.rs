use run_code_transpiler::{excerpt, snippet};

use crate::{at, refusal};

const ADVICE: &str = "only TypeScript and JavaScript run";

#[test]
fn errors_say_what_and_where() {
    for (source, position, message) in [
        ("let a = 1 +* 2", at(1, 12), "Unexpected token '*'"),
        ("```ts\r\nlet é = '😀'; f(;\r\n```", at(2, 17), "Unexpected token ';'"),
        ("f(1,\n  2\n\n", at(2, 4), "Unexpected end of input"),
        ("\nlet a = 'b", at(2, 9), "Unterminated string"),
        ("const a", at(1, 7), "must be initialized"),
        ("function f() { await 1 }", at(1, 16), "Mark this function async"),
        ("if (a) { import b from 'b' }", at(1, 10), "await import("),
        ("export default 1\nexport default 2", at(2, 1), "one default export"),
        ("import source a from 'a'", at(1, 1), "not supported"),
        ("namespace N { f(); export default 1 }", at(1, 20), "namespace"),
    ] {
        let error = refusal(source);
        assert_eq!(error.position, Some(position), "{source}: {error}");
        assert!(error.message.contains(message) && !error.message.contains(ADVICE), "{source}: {error}");
    }
}

#[test]
fn complaints_about_types_do_not_stop_a_snippet() {
    for source in [
        "class A { abstract m(): void }",
        "class A { override m() {} }",
        "class A { readonly static a = 1; private #b }",
        "function f(a?: number = 1) {}",
        "try {} catch (error: Error) {}",
        "for (const a: string of b) {}",
        "let a: number = 'text'; delete f()",
    ] {
        assert_eq!(snippet(source, &Default::default()).err(), None, "{source}");
    }
}

#[test]
fn python_is_told_what_runs() {
    for source in [
        "def f():\n    return 1",
        "import os\nprint(os.getcwd())",
        "import numpy as np",
        "from pathlib import Path",
        "name = 'a'\nprint(f\"hello {name}\")",
        "for i in range(3):\n    print(i)",
        "# count\nx = 1\nif x > 0:\n    print(x)",
        "with open('a') as f:\n    print(f.read())",
        "print([n * n for n in range(3)])",
        "xs = sorted(ys, key=lambda y: y)",
        "#!/usr/bin/env python3\nprint(1)",
        "```python\nprint(1)\n```",
    ] {
        let message = refusal(source).message;
        assert!(message.contains("like Python, but") && message.contains(ADVICE), "{source}: {message}");
    }
}

#[test]
fn shell_is_shown_how_to_run_a_command() {
    for source in [
        "ls",
        "ls -la",
        "ls -la | grep x",
        "echo hi",
        "echo \"hi\" > a.txt",
        "cd /tmp && ls",
        "cat /etc/hosts",
        "pwd && ls",
        "git status",
        "git --version",
        "node -v",
        "$ npm install",
        "./build.sh --fast",
        "export NAME=value",
        "CI=1 npm test",
        "for f in *.txt; do wc $f; done",
        "#!/bin/bash\ntrue",
        "```sh\ntrue\n```",
        "# comment",
        "# two words\nprint(1)",
    ] {
        let message = refusal(source).message;
        assert!(message.contains("await $`") && message.contains(ADVICE), "{source}: {message}");
    }
}

#[test]
fn javascript_that_resembles_shell_runs() {
    for source in [
        "const ls = 3, la = 1\nls -la",
        "ls -la; function ls() {}",
        "cd",
        "cd('/tmp')",
        "which === undefined",
        "git.status",
        "sleep && 1",
        "id = 1",
    ] {
        assert_eq!(snippet(source, &Default::default()).err(), None, "{source}");
    }
}

#[test]
fn broken_javascript_is_not_called_foreign() {
    for source in [
        "await $`\nls -la\n`; f(",
        "const script = `\ndef f():\n  pass\n`\nlet 1",
        "import a from",
        "cd('a'",
        "for (const a in b) c ? d :",
    ] {
        assert!(!refusal(source).message.contains(ADVICE), "{source}");
    }
}

#[test]
fn an_excerpt_puts_a_caret_under_the_column() {
    assert_eq!(excerpt("a\r\n\tlet é = ;\r\nb", at(2, 10)), "\tlet é = ;\n\t        ^");
    assert_eq!(excerpt("\u{feff}f(", at(1, 4)), "f(\n  ^");
    assert_eq!(excerpt("a\u{2028}b", at(2, 99)), "b\n ^");
    assert_eq!(excerpt("a", at(2, 1)), "");
    assert_eq!(excerpt("a", at(0, 0)), "");
}

#[test]
fn a_long_line_is_cut_around_the_column() {
    let line = format!("{}X{}", "a".repeat(5000), "b".repeat(5000));
    let expected = format!("...{}X{}...\n{}^", "a".repeat(60), "b".repeat(59), " ".repeat(63));
    assert_eq!(excerpt(&line, at(1, 5001)), expected);
}
