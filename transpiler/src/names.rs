//! Names for what the transpiler introduces.
//!
//! swc's hygiene pass resolves a clash by renaming either party, which changes `.name` and hides
//! variables from `eval`. Here the author's names are never touched.

use std::collections::HashMap;

use swc_core::atoms::Atom;
use swc_core::common::Mark;
use swc_core::ecma::ast::{CallExpr, Id, Ident, Program};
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
    pub fn rename_generated(&mut self, program: &mut Program, boundary: Mark) {
        let mut renames = HashMap::default();
        for_each_ident(program, |ident| {
            if ident.ctxt.outer().as_u32() > boundary.as_u32() {
                renames.entry(ident.to_id()).or_insert_with(|| self.fresh(&ident.sym));
            }
        });
        if !renames.is_empty() {
            program.visit_mut_with(&mut rename(&renames));
        }
        program.visit_mut_with(&mut Unshadow(self));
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

pub(crate) struct Idents<F>(F);

impl<F: FnMut(&Ident)> Visit for Idents<F> {
    fn visit_ident(&mut self, ident: &Ident) {
        (self.0)(ident);
    }
}

pub(crate) fn for_each_ident<F: FnMut(&Ident)>(node: &impl VisitWith<Idents<F>>, visit: F) {
    node.visit_with(&mut Idents(visit));
}
