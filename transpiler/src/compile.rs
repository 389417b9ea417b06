//! Runs the swc passes that a tree needs, and no others.

use std::sync::mpsc::{Sender, channel};

use swc_core::common::comments::SingleThreadedComments;
use swc_core::common::errors::{DiagnosticBuilder, Emitter, HANDLER, Handler};
use swc_core::common::{GLOBALS, Globals, Mark, Span};
use swc_core::ecma::ast::{Module, Program, Script, Stmt};
use swc_core::ecma::transforms::base::helpers::{HELPERS, Helpers, inject_helpers};
use swc_core::ecma::transforms::base::{fixer::fixer, resolver};
use swc_core::ecma::transforms::proposal::{decorator_2023_11::decorator_2023_11, decorators};
use swc_core::ecma::transforms::react::{self, Runtime};
use swc_core::ecma::transforms::typescript::{self, TsImportExportAssignConfig};
use swc_core::ecma::visit::VisitMutWith;

use crate::fields::AssignFields;
use crate::names::{NameDecoratedClasses, Names};
use crate::survey::Survey;
use crate::{CompilerOptions, SyntaxError};

pub(crate) struct Compiled {
    /// JavaScript, but for `import x = require()` and `export =`, which depend on the format.
    pub module: Module,
    /// Functions that lowered decorators call.
    pub helpers: Vec<Stmt>,
}

/// Lowers TypeScript, decorators and JSX. `comments` may hold a `@jsxImportSource`.
pub(crate) fn compile(
    source: &str,
    module: Module,
    survey: &Survey,
    options: &CompilerOptions,
    comments: Option<&SingleThreadedComments>,
    names: &mut Names,
) -> Result<Compiled, SyntaxError> {
    let (sender, complaints) = channel();
    let handler = Handler::with_emitter(false, false, Box::new(Complaints(sender)));
    let mut program = Program::Module(module);
    let helpers = GLOBALS.set(&Globals::new(), || {
        HELPERS.set(&Helpers::new(false), || {
            HANDLER.set(&handler, || run_passes(&mut program, survey, options, comments, names))
        })
    });
    match complaints.try_recv() {
        Ok((span, message)) => Err(SyntaxError::at_span(source, span, message)),
        Err(_) => Ok(Compiled { module: program.module().unwrap_or_default(), helpers }),
    }
}

fn run_passes(
    program: &mut Program,
    survey: &Survey,
    options: &CompilerOptions,
    comments: Option<&SingleThreadedComments>,
    names: &mut Names,
) -> Vec<Stmt> {
    let (unresolved, top_level) = (Mark::new(), Mark::new());
    let legacy_decorators = survey.has_legacy_decorators(options.experimental_decorators);
    let standard_decorators = survey.accessors || survey.decorators && !legacy_decorators;
    let uses_helpers = legacy_decorators || standard_decorators;
    let generates_code =
        uses_helpers || options.assigns_class_fields || survey.jsx || survey.typescript && survey.scoped;

    if generates_code || survey.scoped {
        program.mutate(resolver(unresolved, top_level, survey.typescript));
    }
    let boundary = Mark::new();
    // Before types go, since a legacy decorator may stand on a `declare` or abstract field.
    if legacy_decorators {
        program.mutate(decorators(decorators::Config {
            legacy: true,
            emit_metadata: options.emit_decorator_metadata,
            use_define_for_class_fields: !options.assigns_class_fields,
        }));
    }
    if options.assigns_class_fields {
        program.visit_mut_with(&mut AssignFields);
    }
    if survey.typescript {
        let config = typescript::Config {
            native_class_properties: !options.assigns_class_fields,
            verbatim_module_syntax: options.verbatim_module_syntax,
            no_empty_export: true,
            import_export_assign_config: TsImportExportAssignConfig::Preserve,
            // Reads stay reads, so that a use before the declaration fails as it does under tsc.
            ts_enum_is_mutable: true,
            ..typescript::Config::default()
        };
        match options.jsx_factories.clone().filter(|_| survey.jsx) {
            // This form knows that the factories' imports are used.
            Some((call, fragment)) => {
                let factories = typescript::TsxConfig { pragma: Some(call.into()), pragma_frag: Some(fragment.into()) };
                program.mutate(typescript::tsx(Default::default(), config, factories, comments, unresolved, top_level));
            }
            None => program.mutate(typescript::typescript(config, unresolved, top_level)),
        }
    }
    if standard_decorators {
        program.visit_mut_with(&mut NameDecoratedClasses);
        program.mutate(decorator_2023_11());
    }
    if survey.jsx {
        let (pragma, pragma_frag) =
            options.jsx_factories.clone().map(|(call, fragment)| (call.into(), fragment.into())).unzip();
        let options = react::Options {
            runtime: Some(if pragma.is_some() { Runtime::Classic } else { Runtime::Automatic }),
            import_source: options.jsx_import_source.as_deref().map(Into::into),
            pragma,
            pragma_frag,
            throw_if_namespace: Some(false),
            ..react::Options::default()
        };
        let files = Default::default();
        program.mutate(react::jsx(files, comments, options, top_level, unresolved));
    }
    if generates_code {
        names.rename_generated(program, boundary, unresolved);
    }
    if generates_code || survey.casts {
        program.mutate(fixer(None));
    }

    let mut helpers = Program::Script(Script::default());
    if uses_helpers {
        helpers.mutate(inject_helpers(unresolved));
        names.rename_inner_helpers(&mut helpers);
    }
    helpers.script().unwrap_or_default().body
}

/// Collects the errors that passes report.
struct Complaints(Sender<(Span, String)>);

impl Emitter for Complaints {
    fn emit(&mut self, diagnostic: &mut DiagnosticBuilder<'_>) {
        let span = diagnostic.span.primary_span().unwrap_or_default();
        // The receiver outlives the passes.
        _ = self.0.send((span, diagnostic.message()));
    }
}
