//! Turns class fields into assignments in the constructor, as tsc does without `useDefineForClassFields`.
//!
//! A field then calls an inherited setter, and one without a value leaves what a decorator or a base class has put there.

use swc_core::ecma::ast::*;
use swc_core::ecma::utils::constructor::inject_after_super;
use swc_core::ecma::utils::{default_constructor_with_span, prop_name_to_member_prop};
use swc_core::ecma::visit::{VisitMut, VisitMutWith};

/// Comes before the TypeScript pass, which then puts the assignments of parameter properties ahead of these.
pub(crate) struct AssignFields;

impl VisitMut for AssignFields {
    fn visit_mut_class(&mut self, class: &mut Class) {
        class.visit_mut_children_with(self);
        let mut assignments = Vec::new();
        let mut assign = |span, prop, right| {
            let left = MemberExpr { span, obj: ThisExpr { span }.into(), prop }.into();
            assignments.push(Box::new(AssignExpr { span, op: AssignOp::Assign, left, right }.into()));
        };
        class.body.retain_mut(|member| match member {
            // A standard decorator needs its field.
            ClassMember::ClassProp(field) if field.decorators.is_empty() => {
                match field.value.take_if(|_| !field.is_static) {
                    Some(value) => {
                        assign(field.span, prop_name_to_member_prop(field.key.clone()), value);
                        false
                    }
                    None => field.value.is_some(),
                }
            }
            ClassMember::PrivateProp(field) if !field.is_static && field.decorators.is_empty() => {
                field.value.take().into_iter().for_each(|value| assign(field.span, field.key.clone().into(), value));
                true
            }
            _ => true,
        });
        if assignments.is_empty() {
            return;
        }
        let has_body = |member: &ClassMember| member.as_constructor().is_some_and(|own| own.body.is_some());
        if !class.body.iter().any(has_body) {
            class.body.push(default_constructor_with_span(class.super_class.is_some(), class.span).into());
        }
        if let Some(ClassMember::Constructor(constructor)) = class.body.iter_mut().find(|member| has_body(member)) {
            inject_after_super(constructor, assignments);
        }
    }
}
