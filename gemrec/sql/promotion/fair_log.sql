-- One row per step of the users that the models are compared on.
select * from candidate_log
where user_id in (select fair_targets.user_id from fair_targets)
order by user_id, position
