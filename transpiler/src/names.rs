//! Names for what the transpiler introduces.
//!
//! swc's hygiene pass resolves a clash by renaming either party, which changes `.name` and hides
//! variables from `eval`. Here the author's names are never touched.

use std::collections::HashMap;

use swc_core::atoms::Atom;
use swc_core::common::Mark;
use swc_core::ecma::ast::{CallExpr, ClassDecl, ClassExpr, Id, Ident, Program, VarDeclarator};
use swc_core::ecma::transforms::base::rename::rename;
use swc_core::ecma::visit::{Visit, VisitMut, VisitMutWith, VisitWith};

use crate::HOST;

/// Hands out names that the source does not contain.
pub(crate) struct Names {
    prefix: String,
    count: usize,
}

impl Names {
    pub fn new(source: &str) -> Self {
        let dollars = |(at, _)| source[at + HOST.len()..].bytes().take_while(|&b| b == b'$').count();
        let longest = source.match_indices(HOST).map(dollars).max();
        Self { prefix: HOST.to_owned() + &"$".repeat(longest.map_or(0, |longest| longest + 1)), count: 0 }
    }

    /// [`HOST`], or another name for it if the source uses that one.
    pub fn host(&self) -> &str {
        &self.prefix
    }

    pub fn fresh(&mut self, hint: &str) -> Atom {
        self.count += 1;
        let hint = hint.trim_start_matches('_');
        format!("{}{}_{hint}", self.prefix, self.count).into()
    }

    /// Renames the variables that swc's passes made after `boundary` was.
    pub fn rename_generated(&mut self, program: &mut Program, boundary: Mark, unresolved: Mark) {
        let mut generated = Generated { boundary, unresolved, ids: Vec::new() };
        program.visit_with(&mut generated);
        self.rename(program, generated.ids);
        program.visit_mut_with(&mut Unshadow(self));
    }

    /// Renames the functions that only other helpers call, which have names like `toPrimitive`.
    pub fn rename_inner_helpers(&mut self, helpers: &mut Program) {
        let statements = helpers.as_script().map_or(&[][..], |script| &script.body);
        let ids = (statements.iter())
            .filter_map(|statement| Some(statement.as_decl()?.as_fn_decl()?.ident.to_id()))
            .filter(|(name, _)| !name.starts_with('_'))
            .collect();
        self.rename(helpers, ids);
    }

    fn rename(&mut self, program: &mut Program, ids: Vec<Id>) {
        let mut renames = HashMap::default();
        for id in ids {
            renames.entry(id).or_insert_with_key(|(name, _)| self.fresh(name));
        }
        if !renames.is_empty() {
            program.visit_mut_with(&mut rename(&renames));
        }
    }
}

struct Generated {
    boundary: Mark,
    unresolved: Mark,
    ids: Vec<Id>,
}

impl Visit for Generated {
    fn visit_ident(&mut self, ident: &Ident) {
        // The decorator pass also puts a new mark on the globals that a decorator names.
        if ident.ctxt.outer().as_u32() > self.boundary.as_u32() && !ident.ctxt.has_mark(self.unresolved) {
            self.ids.push(ident.to_id());
        }
    }

    // A decorated class is given a new identity, only to keep the name that its author chose.
    fn visit_class_expr(&mut self, class: &ClassExpr) {
        class.class.visit_with(self);
    }

    fn visit_class_decl(&mut self, class: &ClassDecl) {
        class.class.visit_with(self);
    }
}

/// A namespace `N` becomes `(function (N) { ... })(N || (N = {}))`, which breaks if it declares an
/// `N` of its own. This renames the parameter then.
struct Unshadow<'a>(&'a mut Names);

impl VisitMut for Unshadow<'_> {
    fn visit_mut_call_expr(&mut self, call: &mut CallExpr) {
        call.visit_mut_children_with(self);
        if call.span.is_dummy()
            && let Some(callee) = call.callee.as_mut_expr()
            && let Some(callee) = callee.unwrap_parens_mut().as_mut_fn_expr()
            && let [parameter] = callee.function.params.as_slice()
            && let Some(parameter) = parameter.pat.as_ident()
        {
            let id: Id = parameter.to_id();
            let mut is_shadowed = false;
            for_each_ident(callee, |ident| is_shadowed |= ident.sym == id.0 && ident.ctxt != id.1);
            if is_shadowed {
                let name = self.0.fresh(&id.0);
                callee.visit_mut_with(&mut rename(&[(id, name)].into_iter().collect()));
            }
        }
    }
}

/// Spells out the name that `const A = @decorator class {}` implies, which lowering would lose.
pub(crate) struct NameDecoratedClasses;

impl VisitMut for NameDecoratedClasses {
    fn visit_mut_var_declarator(&mut self, declarator: &mut VarDeclarator) {
        declarator.visit_mut_children_with(self);
        if let Some(variable) = declarator.name.as_ident()
            && let Some(class) = declarator.init.as_mut().and_then(|value| value.as_mut_class())
            && !class.class.decorators.is_empty()
        {
            class.ident.get_or_insert_with(|| variable.id.clone());
        }
    }
}

pub(crate) struct Idents<F>(F);

impl<F: FnMut(&Ident)> Visit for Idents<F> {
    fn visit_ident(&mut self, ident: &Ident) {
        (self.0)(ident);
    }
}

pub(crate) fn for_each_ident<F: FnMut(&Ident)>(node: &impl VisitWith<Idents<F>>, visit: F) {
    node.visit_with(&mut Idents(visit));
}
