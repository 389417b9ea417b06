//! A run's way to the user. The user gets one question at a time, and runs that ask the same share the answer.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OnceCell, mpsc, oneshot};

use super::{Answer, Clock, Question, Reply};
use crate::lock;

/// After this many, a run's questions are refused unasked, so that it cannot wear the user down.
const MAX_REFUSALS_OF_A_RUN: usize = 5;

/// What all the runs of a session share.
#[derive(Default)]
pub struct Dialogs {
    turn: tokio::sync::Mutex<()>,
    open: Mutex<Vec<Weak<Open>>>,
    /// Hashes, since a question may hold a long diff.
    refused: Mutex<HashSet<u64>>,
}

struct Open {
    question: Question,
    answer: OnceCell<Answer>,
}

impl Dialogs {
    /// Finds the same question among those that have no answer yet, or adds it.
    fn join(&self, question: Question) -> Arc<Open> {
        let mut all = lock(&self.open);
        all.retain(|open| open.upgrade().is_some_and(|open| !open.answer.initialized()));
        all.iter().filter_map(Weak::upgrade).find(|open| open.question == question).unwrap_or_else(|| {
            let open = Arc::new(Open { question, answer: OnceCell::new() });
            all.push(Arc::downgrade(&open));
            open
        })
    }
}

/// One run's handle. Its clones share the run's clock.
#[derive(Clone)]
pub struct User {
    dialogs: Arc<Dialogs>,
    front: mpsc::UnboundedSender<(Question, Reply)>,
    refusals: Arc<AtomicUsize>,
    pub clock: Clock,
}

impl User {
    /// Starts a run's clock, and gives the questions to put to the user. Once that receiver is dropped there is nobody
    /// to ask, and open questions are withdrawn.
    pub fn new(dialogs: Arc<Dialogs>) -> (Self, mpsc::UnboundedReceiver<(Question, Reply)>) {
        let (front, questions) = mpsc::unbounded_channel();
        (Self { dialogs, front, refusals: Arc::default(), clock: Clock::start() }, questions)
    }

    /// Makes the handle of a run that nobody attends.
    pub fn nobody() -> Self {
        Self::new(Arc::default()).0
    }

    pub fn is_there(&self) -> bool {
        !self.front.is_closed()
    }

    /// Asks, and stops the run's clock until the answer comes. A question that the user has refused in this session is
    /// not asked again. Dropping the future withdraws the question.
    pub async fn ask(&self, question: Question) -> Answer {
        let refused = &self.dialogs.refused;
        let hash = lock(refused).hasher().hash_one(&question);
        let recall = || lock(refused).contains(&hash).then_some(Answer::No);
        self.ask_unless(question, recall, |answer| lock(refused).extend((answer == Answer::No).then_some(hash))).await
    }

    /// Asks unless `recall` has the answer. `keep` gets a new answer before any other question has its turn.
    pub(super) async fn ask_unless(
        &self,
        question: Question,
        recall: impl Fn() -> Option<Answer>,
        keep: impl FnOnce(Answer),
    ) -> Answer {
        if let Some(known) = recall().or((!self.is_there()).then_some(Answer::Nobody)) {
            return known;
        }
        let _pause = self.clock.pause();
        let open = self.dialogs.join(question);
        // If this run ends first, another that waits for the same answer asks in its place.
        let asking = open.answer.get_or_init(|| async {
            let _turn = self.dialogs.turn.lock().await;
            if let Some(known) = recall() {
                return known;
            }
            if self.refusals.load(Ordering::Relaxed) >= MAX_REFUSALS_OF_A_RUN {
                return Answer::No;
            }
            let answer = self.put(&open.question).await;
            self.refusals.fetch_add(usize::from(answer == Answer::No), Ordering::Relaxed);
            keep(answer);
            answer
        });
        tokio::select! {
            biased;
            () = self.front.closed() => Answer::Nobody,
            answer = asking => *answer,
        }
    }

    async fn put(&self, question: &Question) -> Answer {
        let (reply, answer) = oneshot::channel();
        // If the front has gone, the reply is dropped with the message.
        let _ = self.front.send((question.clone(), Reply(reply)));
        match answer.await {
            Ok(Some(scope)) if question.scopes.contains(&scope) => Answer::Yes(scope),
            Ok(_) => Answer::No,
            Err(_) => Answer::Nobody,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;

    use super::*;
    use crate::asking::Scope;

    fn question(diff: &str) -> Question {
        Question { title: "Change it?".into(), body: String::new(), diff: Some(diff.into()), scopes: vec![Scope::Once] }
    }

    #[tokio::test]
    async fn a_yes_is_asked_again_but_a_no_is_not_and_a_scope_that_was_not_offered_is_no() {
        let (user, mut questions) = User::new(Arc::default());
        for (given, answer) in [(Scope::Once, Answer::Yes(Scope::Once)), (Scope::Always, Answer::No)] {
            let answering = async { questions.recv().await.unwrap().1.send(Some(given)) };
            assert_eq!(tokio::join!(user.ask(question("+a")), answering).0, answer);
        }
        assert_eq!(user.ask(question("+a")).now_or_never(), Some(Answer::No));
        assert_eq!(user.ask(question("+b")).now_or_never(), None);
        assert_eq!(User::nobody().ask(question("+b")).await, Answer::Nobody);
    }

    #[tokio::test]
    async fn the_clock_stands_while_a_question_is_open() {
        let (user, _questions) = User::new(Arc::default());
        let mut asking = Box::pin(user.ask(question("+a")));
        assert_eq!((&mut asking).now_or_never(), None);
        let stood_at = user.clock.elapsed();
        assert!(tokio::time::timeout(Duration::from_millis(5), user.clock.until(Duration::ZERO)).await.is_err());
        assert_eq!(user.clock.elapsed(), stood_at);
        drop(asking);
        user.clock.until(stood_at + Duration::from_millis(1)).await;
    }

    #[tokio::test]
    async fn a_shared_question_passes_to_the_next_run_when_the_first_ends() {
        let dialogs = Arc::<Dialogs>::default();
        let ((first, mut of_first), (second, mut of_second)) = (User::new(dialogs.clone()), User::new(dialogs));
        let front = async {
            let (_, mut reply) = of_first.recv().await.unwrap();
            assert!(of_second.is_empty());
            drop(of_first);
            reply.until_withdrawn().await;
            of_second.recv().await.unwrap().1.send(Some(Scope::Once));
        };
        let answers = tokio::join!(biased; first.ask(question("+a")), second.ask(question("+a")), front);
        assert_eq!(answers, (Answer::Nobody, Answer::Yes(Scope::Once), ()));
    }
}
