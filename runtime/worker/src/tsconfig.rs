//! Takes from the project's `tsconfig.json` the options that change what is emitted.

use std::path::Path;

use run_code_resolver::Resolver;
use run_code_transpiler::{CompilerOptions, Traits};

use crate::ops::modules::probing;
use crate::snippet::SCRIPT_NAME;

/// Says whether a target is so old that `useDefineForClassFields` is off by default.
fn lacks_class_fields(target: &str) -> bool {
    target
        .to_ascii_lowercase()
        .strip_prefix("es")
        .and_then(|year| year.parse::<u32>().ok())
        .is_some_and(|year| year < 2022)
}

pub fn for_file(resolver: &mut Resolver, file: &str) -> CompilerOptions {
    let Some(config) = probing(|| resolver.tsconfig(Path::new(file))) else { return CompilerOptions::default() };
    let given = &config.compiler_options;
    let named = |name: &Option<String>, usual: &str| name.clone().unwrap_or_else(|| usual.to_owned());
    let calls_factory = given.jsx.as_deref().is_some_and(|jsx| jsx.eq_ignore_ascii_case("react"));
    CompilerOptions {
        experimental_decorators: given.experimental_decorators == Some(true),
        emit_decorator_metadata: given.emit_decorator_metadata == Some(true),
        assigns_class_fields: given
            .use_define_for_class_fields
            .map_or_else(|| given.target.as_deref().is_some_and(lacks_class_fields), |defines| !defines),
        verbatim_module_syntax: given.verbatim_module_syntax == Some(true),
        jsx_factories: calls_factory.then(|| {
            (named(&given.jsx_factory, "React.createElement"), named(&given.jsx_fragment_factory, "React.Fragment"))
        }),
        jsx_import_source: given.jsx_import_source.clone().filter(|_| !calls_factory),
    }
}

/// Gives the options for a snippet that needs other than the usual. Only decorators tie a snippet to the project's way of
/// writing classes, and its imports are not held to the project's rule.
pub fn for_snippet(traits: &Traits, resolver: &mut Resolver, cwd: &str) -> Option<CompilerOptions> {
    let options = traits.has_decorators.then(|| for_file(resolver, &format!("{cwd}/{SCRIPT_NAME}")))?;
    Some(CompilerOptions { verbatim_module_syntax: false, ..options }).filter(|options| options.experimental_decorators)
}
