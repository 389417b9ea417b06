//! Answers git's helpers in the jail: with a placeholder for a login, or with a signature for a commit.

use std::sync::atomic::Ordering;

use reqwest::Url;
use run_code_config::credentials::Source;
use run_code_policy::credentials::{Client, LoginRight};
use run_code_policy::{Note, Pattern, quote};

use super::{Credentials, Login, covers, gh_name, unavailable};

/// GitHub wants this name with an app's token, and others take any name with a token.
const TOKEN_USER: &str = "x-access-token";

/// Gives the URL that git asks about, and the question as it may go to the user's own helper.
fn parse(question: &str) -> Option<(Url, String)> {
    // A helper might take a carriage return for the end of a line, and so answer for another host.
    let field = |name: &str| {
        question.split('\n').find_map(|line| line.strip_prefix(name)).filter(|value| !value.contains(char::is_control))
    };
    let origin = Url::parse(&format!("{}://{}/", field("protocol=")?, field("host=")?))
        .ok()
        .filter(|url| url.path() == "/" && !url.authority().contains('@'))?;
    let mut checked = format!("protocol={}\nhost={}\n", origin.scheme(), origin.authority());
    checked.extend(["path=", "username="].into_iter().filter_map(|name| Some(format!("{name}{}\n", field(name)?))));
    Some((origin, checked))
}

impl Credentials {
    /// Says whether the run has not yet had its share of programs that run outside the jail.
    pub(super) fn may_run_program(&self) -> bool {
        const MAX_PROGRAMS: usize = 1000;
        self.programs_run.fetch_add(1, Ordering::Relaxed) < MAX_PROGRAMS
    }

    /// Answers `git credential get`. `can_reach` says whether the run may connect to a host.
    pub async fn answer_git(&self, question: &str, can_reach: impl Fn(&str, u16) -> bool) -> Option<String> {
        let (origin, question) = parse(question)?;
        let (host, port) =
            origin.host_str().zip(origin.port_or_known_default()).filter(|(host, port)| can_reach(host, *port))?;
        if origin.scheme() != "https" {
            let fact =
                format!("git wanted a login for {origin}, but secrets are sent over TLS only. Use an https:// remote.");
            self.receipt.warn(Note::login(fact));
            return None;
        }
        self.may_run_program().then_some(())?;
        let placeholder = self.placeholder_for_git(&origin, (host, port), &question).await?;
        let user = question.lines().find_map(|line| line.strip_prefix("username=")).unwrap_or(TOKEN_USER);
        Some(format!("username={user}\npassword={placeholder}\n"))
    }

    async fn placeholder_for_git(&self, origin: &Url, (host, port): (&str, u16), question: &str) -> Option<String> {
        let (config, from_helper) = (self.config(), Source::Git(question.to_owned()));
        let right = LoginRight::https(host, port)?;
        let LoginRight::Https(site) = &right else { return None };
        let only_here = vec![Pattern { port: Some(port), ..site.clone() }];
        let mut named = config.named.iter().filter(|named| covers(&named.hosts, host, port));
        if let Some(named) = named.clone().find(|named| matches!(named.source, Source::Git(_))) {
            let secret = self.spec.vault.secret(&from_helper, &self.spec).await;
            secret
                .inspect_err(|why| self.receipt.warn(unavailable(&format!("The credential {}", named.name), why)))
                .ok()?;
            return Some(self.bind(named.name.clone(), only_here, from_helper, None));
        }
        if let Some(placeholder) = named.find_map(|named| self.placeholder_of(&named.name)) {
            return Some(placeholder);
        }

        let name = format!("git's login for {right}");
        let in_settings = config.logins.git.in_settings.iter().rfind(|(url, _)| url.origin() == origin.origin());
        let found = match in_settings {
            Some((_, secret)) => Ok(Source::Known(secret.clone())),
            None if config.logins.git.helpers.is_empty() => {
                Err("the user has none. They can log in outside the sandbox".into())
            }
            None => self.spec.vault.secret(&from_helper, &self.spec).await.map(|_| from_helper),
        };
        let of_gh = config.logins.gh.iter().find(|gh| covers(&gh.hosts[..1], host, port));
        match (found, of_gh) {
            (Ok(source), _) => {
                let login = Login { right: right.clone(), client: Client::Git, path: String::new() };
                self.allow(&right, "git").await.then(|| self.bind(name, only_here, source, Some(login)))
            }
            (Err(_), Some(gh)) if self.allow(&LoginRight::Https(gh.hosts[0].clone()), "git").await => {
                self.placeholder_of(&gh_name(&gh.name))
            }
            (Err(_), Some(_)) => None,
            (Err(why), None) => {
                self.receipt.warn(Note::login(format!("git wanted a login for {right}, but {why}.")));
                None
            }
        }
    }

    /// Has the user's `gpg` sign. The request is the key's name, and then a commit or a tag from the second line on.
    pub async fn sign_with_gpg(&self, request: &str) -> Result<String, String> {
        let program = self.config().logins.gpg.as_ref().ok_or("git is not set up to sign with gpg")?;
        let (key, object) = request
            .split_once('\n')
            .filter(|(_, object)| is_commit_or_tag(object))
            .ok_or("only commits and tags are signed")?;
        if !self.allow(&LoginRight::Commits, "git").await {
            return Err("signing is not allowed".into());
        }
        let words = [program, "--detach-sign", "--armor", &format!("--local-user={key}")].map(String::from);
        let signed = self.spec.vault.output(&words, object, &self.spec.policy).await;
        let signature = signed.inspect_err(|why| self.receipt.warn(unavailable("The user's GnuPG key", why)))?;
        self.receipt.used_credential(&format!("your GnuPG key {}", quote::plain(key)), "commits");
        Ok(signature)
    }
}

fn is_commit_or_tag(object: &str) -> bool {
    let mut lines = object.lines().take_while(|line| !line.is_empty());
    let is_id = |id: &str| [40, 64].contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    match lines.next().and_then(|line| line.split_once(' ')) {
        Some(("tree", id)) => is_id(id) && lines.any(|line| line.starts_with("committer ")),
        Some(("object", id)) => is_id(id) && lines.any(|line| line.starts_with("tagger ")),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn the_helper_is_asked_about_the_host_that_the_user_is_shown() {
        let pieces = [
            "protocol=https\n",
            "host=",
            "path=",
            "username=",
            "url=https://b.test\n",
            "a.test",
            "b.test",
            ":8",
            "@",
            "/",
            "#",
            "\r",
            "\n",
            "\n",
        ];
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..20_000 {
            let question = String::from_iter(
                ["protocol=https\nhost="]
                    .into_iter()
                    .chain((0..random.usize(..9)).map(|_| random.choice(pieces).unwrap())),
            );
            let Some((origin, checked)) = parse(&question) else { continue };
            accepted += 1;
            assert!(!origin.authority().contains('@'), "{question:?}");
            let places =
                checked.split(['\r', '\n']).filter(|line| line.starts_with("host=") || line.starts_with("url="));
            assert_eq!(Vec::from_iter(places), [format!("host={}", origin.authority())], "{question:?}");
        }
        assert!(accepted > 500, "only {accepted} questions were valid");
    }
}
