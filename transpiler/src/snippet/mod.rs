//! A snippet, as the body of an async function.

mod ending;
mod exports;
mod imports;

use swc_core::atoms::Atom;
use swc_core::ecma::ast::*;

use crate::compile::{Compiled, compile};
use crate::emit::emit;
use crate::envelope::Envelope;
use crate::foreign::{self, Language};
use crate::names::Names;
use crate::nodes::{At, opens_with_use_strict, require_declaration, use_strict};
use crate::parse::parse;
use crate::survey::Survey;
use crate::{CompilerOptions, HOST, SyntaxError, Transpiled, nesting};
use exports::DefaultExport;
use imports::LiveBindings;

/// What a snippet's text tells of how it is to be run.
#[derive(Clone, Debug, Default)]
pub struct Traits {
    /// The specifiers that it spells out.
    pub imports: Vec<String>,
    pub has_decorators: bool,
}

/// Transpiles a snippet to `return async function () { ... }`, the body of a function whose
/// parameters include [`HOST`]. The code uses these members of it:
///
/// | Member | Its job |
/// | --- | --- |
/// | `import(specifier, names, attributes?)` | Resolves to the namespace, having checked `names`. |
/// | `meta` | `import.meta` |
/// | `callIfFunction(value)` | Calls a function that is not a class; returns anything else. |
/// | `defaultExport(value)` | Marks the result of a snippet with a default export. |
/// | `lastExpression(value?)` | Marks the result of any other that reaches its end. |
///
/// # Errors
///
/// When `source` is neither TypeScript nor JavaScript.
pub fn snippet(source: &str, options: &CompilerOptions) -> Result<Transpiled, SyntaxError> {
    let Envelope { code, labels } = Envelope::of_snippet(source);
    for (offset, label) in labels {
        if let Some(language) = Language::named(label) {
            return Err(SyntaxError::at(source, offset, language.advice()));
        }
    }
    nesting::guard(source, code.clone(), || {
        let parsed =
            parse(source, code.clone(), false, None).map_err(|error| foreign::advise(source, code.clone(), error))?;
        if let Some(command) = foreign::parsed_command(&parsed) {
            return Err(SyntaxError::at_span(source, command.span, Language::Shell.advice()));
        }
        let mut survey = Survey::of(&parsed);
        let traits = Traits { imports: std::mem::take(&mut survey.imports), has_decorators: survey.decorators };
        Ok(Transpiled { traits, ..emit(source, &lower(source, parsed, &survey, options)?)? })
    })
}

fn lower(source: &str, parsed: Module, survey: &Survey, options: &CompilerOptions) -> Result<Program, SyntaxError> {
    let asks_for_strict = opens_with_use_strict(&parsed.body);
    let last_expression = ending::last_expression(&parsed.body);
    let mut names = Names::new(source);
    let Compiled { module, mut helpers } = compile(source, parsed, survey, options, None, &mut names)?;

    let mut lowering = Lowering {
        source,
        host: names.host().into(),
        names,
        imports: Vec::new(),
        statements: Vec::with_capacity(module.body.len() + 1),
        live_bindings: LiveBindings::default(),
        default_export: None,
        is_strict: asks_for_strict,
    };
    for item in module.body {
        match item {
            ModuleItem::Stmt(statement) => lowering.statements.push(statement),
            ModuleItem::ModuleDecl(declaration) => lowering.module_declaration(declaration)?,
        }
    }
    lowering.end(last_expression);
    lowering.rewrite_references(survey.import_meta);

    // Helpers stay outside the function, where the snippet cannot shadow the globals they use.
    let at = At::NOWHERE;
    if lowering.host != HOST {
        helpers.push(at.constant(at.ident(lowering.host.clone()), at.variable(HOST)));
    }
    helpers.push(at.returning(lowering.into_function()));
    Ok(Program::Script(Script { body: helpers, ..Script::default() }))
}

/// The function body in the making.
struct Lowering<'a> {
    source: &'a str,
    names: Names,
    host: Atom,
    /// Hoisted above `statements`.
    imports: Vec<Stmt>,
    statements: Vec<Stmt>,
    live_bindings: LiveBindings,
    default_export: Option<DefaultExport>,
    is_strict: bool,
}

impl Lowering<'_> {
    fn module_declaration(&mut self, declaration: ModuleDecl) -> Result<(), SyntaxError> {
        self.is_strict |= !declaration.is_ts_import_equals() && !declaration.is_ts_export_assignment();
        match declaration {
            ModuleDecl::Import(import) => self.import(import)?,
            ModuleDecl::TsImportEquals(import) => {
                let declaration = require_declaration(*import, |at| at.variable("require"));
                self.statements.extend(declaration);
            }
            ModuleDecl::ExportDecl(export) => self.statements.push(export.decl.into()),
            ModuleDecl::ExportNamed(export) => self.export_list(export)?,
            ModuleDecl::ExportAll(export) => {
                let at = At::start_of(export.span);
                let load = self.load(at, *export.src, [], export.with);
                self.imports.push(at.statement(load));
            }
            ModuleDecl::ExportDefaultDecl(export) => self.export_default_declaration(export)?,
            ModuleDecl::ExportDefaultExpr(ExportDefaultExpr { span, expr })
            | ModuleDecl::TsExportAssignment(TsExportAssignment { span, expr }) => {
                self.export_default_expression(span, *expr)?;
            }
            ModuleDecl::TsNamespaceExport(_) => {}
        }
        Ok(())
    }

    fn call_host(&self, at: At, method: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
        at.call(at.member(at.variable(self.host.clone()), method), arguments)
    }

    fn into_function(self) -> Expr {
        let mut stmts = self.statements;
        stmts.splice(..0, self.is_strict.then(use_strict).into_iter().chain(self.imports));
        Expr::from(Function {
            is_async: true,
            body: Some(FunctionBody { span: At::NOWHERE.span(), stmts }),
            ..Function::default()
        })
    }
}
