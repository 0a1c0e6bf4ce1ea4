"""What a column's name suggests. A name alone raises a doubt, and never decides one."""

import re

from simstudy.sources.table.reading.spelling import words

_PERSON = (
    r"(.* )?((patient|pat|pt|u?subj|subject|participant|person|nhs|case|record) ?"
    r"(id|no|nr|num|number|code|barcode|identifier)|mrn)"
    r"|patient|subject|participant|person|id|pid|uuid|((patient|subject|participant|full) ?)?name"
)
_PLACES = r"site|cent(re|er)|hospital|clinic|ward|region|country|trial|inst|institution|practice"
_LABEL = r"(.* )?(id|identifier|uuid|pid|studyid)|id .*|hospital ?(no|number)|litter|household"
_COUNTER = r"(record|case|row|obs|index|seq|nr|no|#) ?(no|nr|num|number)?"
_MEASURE = r"\b(score|scale|level|total|grade)\b"

_UNITS = r"days?|weeks?|months?|years?|yrs?"
_ENDPOINTS = (
    r"\b(os|pfs|dfs|rfs|efs|dss|css|dmfs|mfs|ttp|pfi|dfi|lrfs|mace|surv)"
    rf"(time|stat(us)?|event|cens|{_UNITS})?\b|\bmort\d|\bexpire"
    r"|death|\b(dead|died|deceased|alive|vital ?status|mortality|fatal)\d*\b|surviv"
    r"|\brecur|relaps|\bprogress|readmi|\bcens(or\w*)?\b|\bcnsr\b|\b(events?|outcome|endpoint)\b"
    r"|\bdth|\b(tod|verstorben|deces|decede|muerte|fallecido|exitus|obito|overleden)\b"
    r"|re[cz]idiv|recaida|rechute|uberleben|survie|supervivencia|sobrevida|死亡|再発|复发"
)
_LATER = (
    r"follow ?up|\bfu ?(time|stat)|\bfu\b|last (contact|seen|visit)|\b(time|days|months) to\b"
    r"|\bresponse\b|\bresponder|remission|discharge|length of stay|\blos\b|complication|toxicity"
    r"|adverse|discontinu|\bdc[st]reas|\bcause\b|new (tumou?r|neoplasm)"
    r"|(cycles|doses) (completed|received)"
    r"|\b(bor|suivi|seguimiento)\b|nachbeobachtung|^tumou?r status$|neoplasm (cancer )?status"
    rf"|^(time|status|stop|tstop|{_UNITS.replace('?', '')})$"
)
_EARLIER = (
    r"\b(prior|previous|prev|past|history|hx|family|familial|baseline|pre|before|since"
    r"|predicted|expected|score|father|mother|parent\w*|sibling\w*)\b"
    r"|\bto (birth|diagnosis|initial)\b"
)


def _whole(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, words(name)))


def _within(pattern: str, name: str) -> bool:
    return bool(re.search(pattern, words(name)))


def is_person(name: str) -> bool:
    return _whole(_PERSON, name)


def is_place(name: str) -> bool:
    return _whole(rf"(.* )?({_PLACES}) ?(id|no|number|code)?", name)


def is_label(name: str) -> bool:
    """Whether its values, even if they are numbers, would only tell things apart."""
    coded_place = _whole(rf"(.* )?({_PLACES}) ?id", name)
    return is_person(name) or coded_place or (_whole(_LABEL, name) and not _within(_MEASURE, name))


def is_counter(name: str) -> bool:
    return _whole(_COUNTER, name)


def is_amount(name: str) -> bool:
    """Whether large whole numbers under it would be measurements."""
    return _within(r"platelet|\b(plt|count|income|cost|charges?|load|volume)\b", name)


def is_last_contact(name: str) -> bool:
    return _within(r"last|contact|\bseen\b", name) and not is_time_of_death(name)


def is_time_of_death(name: str) -> bool:
    return _within(r"death|\b(died|dead|dod)\b|\bdth", name) and not _within(r"\bage\b", name)


def is_age(name: str) -> bool:
    return _within(r"^age$|age.*(entry|start|enrol|baseline)|(entry|start) ?age", name)


def is_duration(name: str) -> bool:
    return _within(
        rf"time|duration|zeit|dauer|temps|duree|tiempo|tempo|\b({_UNITS})\b|^t\d?$", name
    ) or is_after_baseline(name)


def is_after_baseline(name: str) -> bool:
    return _within(f"{_ENDPOINTS}|{_LATER}", name) and not _within(_EARLIER, name)


def is_entry_time(name: str, time: str) -> bool:
    """Whether it would be the start of the period that `time` ends."""
    if _within(r"\bage", time):
        return is_age(name)
    return _whole(r"(t|time)? ?(start|entry|enter|begin|0)( ?time)?|(t|time) ?1", name)


def is_entry_date(name: str) -> bool:
    return _within(r"entry|enter|enrol|regist|recruit|inclu|consent", name)


def is_endpoint_label(name: str) -> bool:
    return _whole(r"e ?type|(event|outcome|endpoint) ?type|end ?point|param(cd)?|enum", name)


def is_body_part(name: str) -> bool:
    return _within(r"\b(eye|side|ear|limb|knee|hip|tooth|lesion|kidney|laterality|sample)", name)


def is_visit(name: str) -> bool:
    return _within(rf"visit|\b(date|dt|wave|occasion|{_UNITS})\b|time", name)


def may_mark_censoring(name: str) -> bool:
    """Whether a 1 in this status may mean that there was no event."""
    without_event = (
        r"\bcens(?!us)|cens\b|censor|cnsr|zens[iu]|打ち切り|删失|\b(lost|ltfu)\b"
        r"|alive|\bliving|surviv(ed|or)|benign|\b(lebt|lebend|vivante?|viv[oa])\b|uberlebt"
        r"|\b(no[nt]?|without) ?(event|death|dead|died|relaps|recur|progress)\w*$"
        r"|(event|disease|relapse|recurrence|progression) ?free$"
    )
    is_survival = _within("surviv|^surv$", name) and not _within("event|death|dead|died", name)
    is_negated = _within(r"\b(un|not? ?|non ?)cens", name)
    return is_survival or (_within(without_event, name) and not is_negated)


def shared_stem(name: str, other: str) -> bool:
    """Whether two names differ only in words for a time and a status, as ptime and pstat do."""

    def stem(text: str) -> str:
        return re.sub(rf"time|status|stat|event|flag|\b({_UNITS})\b| ", "", words(text))

    return bool(stem(name)) and stem(name) == stem(other)
