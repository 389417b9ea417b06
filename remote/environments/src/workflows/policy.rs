use crate::open_environment::OpenEnvironment;
use crate::operation::PolicyAction;
use crate::safeguards::{Policies, Rule};
use crate::{Error, Executor, Report, Result};

impl Executor {
    pub(crate) async fn policy(&self, target: &OpenEnvironment, action: PolicyAction) -> Result<Report> {
        let now = target.environment.policies().await?;
        let with_rule = |rule: Rule| {
            let mut rules = now.network.clone().unwrap_or_default();
            // One that says the opposite of the same domain would leave the outcome open.
            rules.retain(|old| *old == rule || rule.domain.is_none() || old.domain != rule.domain);
            if !rules.contains(&rule) {
                rules.push(rule);
            }
            Policies { network: Some(rules), ..Policies::default() }
        };
        let update = match &action {
            PolicyAction::Show => return Ok(Report::new(now.lines().join("\n")).with("policy", now)),
            PolicyAction::Allow { domain } => with_rule(domain_rule("allow", domain)?),
            PolicyAction::Deny { domain } => with_rule(domain_rule("deny", domain)?),
            PolicyAction::Defaults => with_rule(Rule { include: Some("defaults".into()), ..Rule::default() }),
            PolicyAction::Unrestricted => Policies { network: Some(Vec::new()), ..Policies::default() },
            PolicyAction::Apply => self.configured_policies().ok_or_else(|| {
                Error::Config("no policy is configured; set \"policy\" in .pi/sprites.json, and trust the file".into())
            })?,
        };
        let difference = now.difference(&update);
        if now.is_loosened_by(&update) {
            self.confirmation
                .require(format!("Loosen the policy of {}?", target.description), difference.join("\n"))?;
        }
        self.replace_policies(target, &now, &update).await?;
        let text = match difference.join("\n") {
            lines if lines.is_empty() => format!("The policy of {} is that already.", target.description),
            lines => format!("Changed the policy of {}:\n{lines}", target.description),
        };
        Ok(Report::new(text).with("policy", now.after(&update)).with("difference", difference))
    }

    pub(crate) fn configured_policies(&self) -> Option<Policies> {
        Some(Policies::from(&self.config.policy)).filter(|policies| *policies != Policies::default())
    }

    /// Sets policies that have been confirmed.
    pub(crate) async fn replace_policies(
        &self,
        target: &OpenEnvironment,
        now: &Policies,
        update: &Policies,
    ) -> Result<()> {
        let difference = now.difference(update);
        if difference.is_empty() {
            return Ok(());
        }
        difference.iter().for_each(|line| self.say(&format!("Policy of {}: {line}", target.name)));
        let set = target.environment.set_policies(update).await;
        set.map_err(|error| error.and(&format!("A part may be set: see {} policy {}", self.command(), target.name)))
    }
}

fn domain_rule(action: &str, domain: &str) -> Result<Rule> {
    let domain = domain.trim().trim_end_matches('.').to_lowercase();
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    if domain != "*" && !domain.strip_prefix("*.").unwrap_or(&domain).split('.').all(is_label) {
        return Err(Error::Usage(format!("{domain:?} is not a domain; give one like example.com, *.example.com or *")));
    }
    Ok(Rule { domain: Some(domain), action: Some(action.into()), include: None })
}
