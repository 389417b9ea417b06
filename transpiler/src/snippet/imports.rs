//! Static imports become calls to the host.

use std::collections::HashMap;

use swc_core::atoms::Atom;
use swc_core::common::Spanned;
use swc_core::common::util::take::Take;
use swc_core::ecma::ast::*;
use swc_core::ecma::visit::{VisitMut, VisitMutWith};

use super::Lowering;
use crate::SyntaxError;
use crate::nodes::{At, imported_binding};

/// For each imported variable that may change: the variable that holds its module's namespace, and
/// its name there.
pub(super) type LiveBindings = HashMap<Id, (Atom, ModuleExportName)>;

impl Lowering<'_> {
    pub(super) fn import(&mut self, import: ImportDecl) -> Result<(), SyntaxError> {
        if import.phase != ImportPhase::Evaluation {
            let message =
                "'import source' and 'import defer' are not supported. Use a plain import, or await import(...)";
            return Err(SyntaxError::at_span(self.source, import.span, message));
        }
        let at = At::start_of(import.span);
        let mut namespace =
            (import.specifiers.iter()).find_map(ImportSpecifier::as_namespace).map(|specifier| specifier.local.clone());
        let bindings: Vec<_> = import.specifiers.into_iter().filter_map(imported_binding).collect();

        if is_local_file(&import.src) {
            for (name, local) in bindings.iter().filter(|(name, _)| !is_default(name)) {
                let namespace = namespace.get_or_insert_with(|| at.ident(self.names.fresh("import")));
                self.live_bindings.insert(local.to_id(), (namespace.sym.clone(), name.clone()));
            }
        }

        let names = bindings.iter().map(|(name, _)| name.clone());
        let mut value = self.load(at, *import.src, names, import.with);
        if let Some(namespace) = namespace {
            let variable = at.variable(namespace.sym.clone());
            self.imports.push(at.constant(namespace, std::mem::replace(&mut value, variable)));
        } else if bindings.is_empty() {
            self.imports.push(at.statement(value));
            return Ok(());
        }
        // Live bindings are declared too, for `eval` to see and for an assignment to fail on.
        if !bindings.is_empty() {
            self.imports.push(at.constant(at.destructuring(bindings), value));
        }
        Ok(())
    }

    /// `await host.import(specifier, names, attributes)`
    pub(super) fn load(
        &self,
        at: At,
        specifier: Str,
        names: impl IntoIterator<Item = ModuleExportName>,
        attributes: Option<Box<ObjectLit>>,
    ) -> Expr {
        let names = names.into_iter().map(|name| match name {
            ModuleExportName::Ident(name) => Some(at.string(name.sym).into()),
            ModuleExportName::Str(name) => Some(at.string(name).into()),
        });
        let names = ArrayLit { span: at.span(), elems: names.collect() };
        let attributes = attributes.map(|attributes| Expr::Object(*attributes));
        let arguments = [at.string(specifier), names.into()].into_iter().chain(attributes);
        at.awaited(self.call_host(at, "import", arguments))
    }

    /// Sends reads of live bindings through their namespace, and `import.meta` to the host.
    pub(super) fn rewrite_references(&mut self, has_import_meta: bool) {
        if has_import_meta || !self.live_bindings.is_empty() {
            self.statements.visit_mut_with(&mut References { host: &self.host, live_bindings: &self.live_bindings });
        }
    }
}

pub(super) fn is_default(name: &ModuleExportName) -> bool {
    match name {
        ModuleExportName::Ident(name) => name.sym == "default",
        ModuleExportName::Str(name) => name.value == "default",
    }
}

fn is_local_file(specifier: &Str) -> bool {
    let specifier = specifier.value.as_str().unwrap_or_default();
    specifier.starts_with(['.', '/']) || specifier.starts_with("file:")
}

struct References<'a> {
    host: &'a Atom,
    live_bindings: &'a LiveBindings,
}

impl References<'_> {
    fn live_read(&self, ident: &Ident) -> Option<Expr> {
        let (namespace, name) = self.live_bindings.get(&ident.to_id())?;
        let at = At::start_of(ident.span);
        Some(at.export_of(at.variable(namespace.clone()), name))
    }

    /// The namespace must not become the `this` of the call.
    fn detach(&self, callee: &mut Expr) {
        let ident = callee.unwrap_parens().as_ident();
        if ident.is_some_and(|ident| self.live_bindings.contains_key(&ident.to_id())) {
            *callee = At::start_of(callee.span()).detached(callee.take());
        }
    }
}

impl VisitMut for References<'_> {
    fn visit_mut_expr(&mut self, expression: &mut Expr) {
        match expression {
            Expr::Ident(ident) => {
                if let Some(read) = self.live_read(ident) {
                    *expression = read;
                }
            }
            Expr::MetaProp(meta) if meta.kind == MetaPropKind::ImportMeta => {
                let at = At::start_of(meta.span);
                *expression = at.member(at.variable(self.host.clone()), "meta");
            }
            _ => expression.visit_mut_children_with(self),
        }
    }

    fn visit_mut_prop(&mut self, property: &mut Prop) {
        if let Prop::Shorthand(ident) = property
            && let Some(read) = self.live_read(ident)
        {
            *property = Prop::KeyValue(KeyValueProp { key: ident.take().into(), value: read.into() });
        } else {
            property.visit_mut_children_with(self);
        }
    }

    fn visit_mut_callee(&mut self, callee: &mut Callee) {
        if let Callee::Expr(callee) = callee {
            self.detach(callee);
        }
        callee.visit_mut_children_with(self);
    }

    fn visit_mut_opt_call(&mut self, call: &mut OptCall) {
        self.detach(&mut call.callee);
        call.visit_mut_children_with(self);
    }

    fn visit_mut_tagged_tpl(&mut self, template: &mut TaggedTpl) {
        self.detach(&mut template.tag);
        template.visit_mut_children_with(self);
    }

    // The variable itself is a `const`, which gives the error that a module would get.
    fn visit_mut_update_expr(&mut self, update: &mut UpdateExpr) {
        if !update.arg.is_ident() {
            update.visit_mut_children_with(self);
        }
    }
}
