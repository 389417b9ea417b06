use run_code_transpiler::{ModuleOptions, module, snippet};

const MANY: usize = 100_000;

#[test]
fn endless_nesting_is_a_syntax_error() {
    for (open, close) in
        [("(", ")"), ("[", "]"), ("{", "}"), ("`${", "}`"), ("f(", ")"), ("({a:[", "]})"), ("A<", ">"), ("(1 / ", ")")]
    {
        for source in [open.repeat(MANY), open.repeat(MANY) + "1" + &close.repeat(MANY)] {
            let error = snippet(&source, &Default::default()).unwrap_err();
            assert!(error.message.contains("nested") && error.position.is_some(), "{open}: {error}");
            assert_eq!(module(&source, ModuleOptions::default(), &Default::default()).unwrap_err(), error);
        }
    }
}

#[test]
fn deep_nesting_that_v8_takes_is_transpiled() {
    for (open, close) in [("(", ")"), ("[", "]"), ("{", "}"), ("`${", "}`"), ("f(() => ", ")")] {
        let source = open.repeat(1000) + "a as T" + &close.repeat(1000);
        assert_eq!(snippet(&source, &Default::default()).err(), None, "{open}");
    }
}

#[test]
fn brackets_that_are_text_do_not_count() {
    let brackets = "({[".repeat(MANY / 10);
    for template in [
        "'\\'X'",
        "\"X\"",
        "`${`X`}\nX`",
        "// X",
        "/*/\nX */",
        "a = /[/X]/",
        "if (a) /[X]/.test(b)",
        "{} /[X]/",
        "return /[X]/",
        "'\\\r\nX'",
    ] {
        assert_eq!(snippet(&template.replace('X', &brackets), &Default::default()).err(), None, "{template}");
    }
}

#[test]
fn many_shallow_statements_are_not_deep() {
    for line in [
        "a = b < c\n",
        "a = (b) / (c / d)\n",
        "a = (b++ / c) / d\n",
        "f(a < b)\n",
        "a = [b! / 2, (c / 3)]\n",
        "if (a < b) c\n",
    ] {
        assert_eq!(snippet(&line.repeat(MANY / 10), &Default::default()).err(), None, "{line}");
    }
}

#[test]
fn long_chains_fit_the_stack() {
    for link in [" + a", ".b()", " ? b : c"] {
        let source = format!("let z: T = a{}", link.repeat(MANY / 5));
        assert_eq!(snippet(&source, &Default::default()).err(), None, "{link}");
    }
}
