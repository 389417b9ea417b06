//! The options of `tsconfig.json` that change what is emitted.

use kit::project::Project;
use serde_json::{Value, json};

/// Gives a module's default export under these options, which has to be the same on both engines.
#[track_caller]
fn exported(options: Value, name: &str, module: &str) -> Value {
    let project = Project::new();
    project.write("base.json", json!({ "compilerOptions": options }).to_string()).write(name, module);
    project.write("tsconfig.json", "\u{feff}// Ours\r\n{ \"extends\": \"./base.json\", }");
    project.write("node_modules/own/jsx-runtime.js", "exports.jsx = (tag) => 'own ' + tag");
    project.write("h.ts", "export const h = (tag: string) => 'h ' + tag; globalThis.isLoaded = true");
    let [first, second] = ["isolate", "node"]
        .map(|engine| project.run_with(&["--engine", engine], &format!("(await import('./{name}')).default")).value());
    assert_eq!(first, second);
    first
}

const DECORATED: &str =
    "const keys = []; const column = (_: any, key: any) => { keys.push(typeof key) }; class A { @column name: string }";

#[test]
fn decorators_are_of_the_kind_that_the_project_has_chosen() {
    let module = format!("{DECORATED}; export default keys");
    assert_eq!(exported(json!({ "experimentalDecorators": true }), "a.ts", &module), json!(["string"]));
    assert_eq!(exported(json!({}), "a.ts", &module), json!(["object"]));
    let described = format!(
        "const types = []; Reflect.metadata = (_, type) => () => {{ types.push(type.name) }}; {DECORATED}; export default types"
    );
    assert_eq!(
        exported(json!({ "experimentalDecorators": true, "emitDecoratorMetadata": true }), "a.ts", &described),
        json!(["String"])
    );

    let project = Project::new();
    project.write("tsconfig.json", r#"{"compilerOptions": {"experimentalDecorators": true}, "include": ["src"]}"#);
    for engine in ["isolate", "node"] {
        assert_eq!(project.run_with(&["--engine", engine], &format!("{DECORATED}; keys")).value(), json!(["string"]));
    }
}

#[test]
fn fields_are_assigned_where_the_project_does_not_define_them() {
    let module = "class A { kept; constructor() { this.kept = 'base' } set a(value) { this.seen = value } }
        class B extends A { kept: string; a = 1; b = this.given; #c = this.b; get c() { return this.#c } constructor(private given = 2) { super() } }
        class C extends B { d = 4 }
        const c = new C(); export default [c.kept, c.seen, c.c, c.d].map(String).join()";
    for options in [json!({ "useDefineForClassFields": false }), json!({ "target": "ES2020" })] {
        assert_eq!(exported(options, "a.ts", module), "base,1,2,4");
    }
    for options in [json!({ "target": "ES2020", "useDefineForClassFields": true }), json!({ "target": "esnext" })] {
        assert_eq!(exported(options, "a.ts", module), "undefined,undefined,undefined,4");
    }
}

#[test]
fn jsx_and_unused_imports_follow_the_project() {
    assert_eq!(
        exported(
            json!({ "jsx": "react", "jsxFactory": "h" }),
            "a.tsx",
            "import { h } from './h'; export default <b />"
        ),
        "h b"
    );
    assert_eq!(
        exported(json!({ "jsx": "react-jsx", "jsxImportSource": "own" }), "a.tsx", "export default <b />"),
        "own b"
    );
    for is_verbatim in [true, false] {
        let module = "import { h } from './h'; export default !!globalThis.isLoaded";
        assert_eq!(exported(json!({ "verbatimModuleSyntax": is_verbatim }), "a.ts", module), is_verbatim);
    }
}
