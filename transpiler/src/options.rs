//! The options of `tsconfig.json` that change what is emitted.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CompilerOptions {
    /// Without it, the decorators' own types say which kind they are.
    pub experimental_decorators: bool,
    pub emit_decorator_metadata: bool,
    /// The opposite of `useDefineForClassFields`: the constructor assigns each field that has a value.
    pub assigns_class_fields: bool,
    /// Keeps an import whose names are not used as values.
    pub verbatim_module_syntax: bool,
    /// The function that `"jsx": "react"` calls, and its fragment. Without them, the automatic runtime is imported.
    pub jsx_factories: Option<(String, String)>,
    pub jsx_import_source: Option<String>,
}
