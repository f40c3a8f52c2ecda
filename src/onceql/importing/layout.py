"""Which file of the new project each statement goes to."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from onceql.importing.folder import Folder
from onceql.importing.pieces import Part, Piece, joined
from onceql.model.names import DEFAULT_DATABASE, Name, identifier
from onceql.model.objects import Key, Options
from onceql.project.options import as_dict, option_lists
from onceql.project.script import Context
from onceql.project.syntax import setting_of

_PER_JOB = ("pipeline.name", "execution.runtime-mode")


class Layout:
    def __init__(self, parts: list[Part], start: Context) -> None:
        self._parts, self._start = parts, start
        self.jobs = [part for part in parts if part.writes]
        self.local: set[Key] = set()  # in-memory objects of which each script keeps its own, as TEMPORARY
        self.disputed: set[Key] = set()  # stored ones whose copies differ
        self.copies: dict[Key, list[Piece]] = defaultdict(list)
        self._alters: dict[Key, list[Piece]] = defaultdict(list)
        self._homes: dict[Piece, Key] = {}
        for part in parts:
            self._sort_out(part)
        self.shared_settings = self._shared_settings()

    def variants(self, key: Key) -> list[Piece]:
        """One of each wording: the copy that has the most comments."""
        by_wording: dict[object, Piece] = {}
        for piece in sorted(self.copies[key], key=lambda each: -len("".join(each.remarks))):
            assert piece.ddl
            wording = (
                piece.statement.words[1 + piece.ddl.temporary],
                *(t.text for t in piece.statement.tokens[piece.ddl.name_end :]),
            )
            by_wording.setdefault((wording, frozenset(piece.references)), piece)
        return list(by_wording.values())

    def settle(self, agreed: Collection[Key]) -> None:
        """`agreed` are those that Flink could read, and found the same in every wording."""
        for key, copies in self.copies.items():
            if key not in agreed and (
                len(self.variants(key)) > 1 or any(each.ddl and each.ddl.temporary for each in copies)
            ):
                (self.local if self._lasts_for_a_session(key) else self.disputed).add(key)
        while more := {
            key
            for key, copies in self.copies.items()
            if key not in self.local and self._lasts_for_a_session(key)
            if any(("table", name) in self.local for each in copies for name in each.references)
        }:
            self.local |= more
        self.disputed = {key for key in self.disputed if len(self.variants(key)) > 1}

    def declarations(self, every_wording: bool = False) -> Folder:
        folder = Folder()
        for key in sorted(self.copies.keys() - self.local, key=lambda key: (key[0] != "catalog", key)):
            variants = self.variants(key)
            chosen = variants if every_wording or key in self.disputed else variants[:1]
            kept = {remark for piece in chosen for remark in piece.remarks}
            others = [r for piece in (*self.copies[key], *self._alters[key]) for r in piece.remarks if r not in kept]
            alters = {piece.statement.words: piece for piece in self._alters[key]}.values()
            kept |= {remark for piece in alters for remark in piece.remarks}
            text = "".join(f"{remark}\n" for remark in dict.fromkeys(others) if remark not in kept)
            assert chosen[0].ddl
            folder.declare(chosen[0].ddl.kind, key[1], text + "\n".join(self._in_scope([*chosen, *alters])))
        for name in sorted(self._undeclared_databases()):
            note = "-- The scripts use this database, and none creates it.\n"
            folder.declare("database", name, f"{note}CREATE DATABASE {name.sql};\n")
        return folder

    def project(self) -> tuple[Folder, list[str]]:
        """With the file of each job."""
        folder, files = self.declarations(), []
        for part in self._parts:
            text = joined((piece, self._left_of(piece, part)) for piece in part.pieces) + part.end
            path = str(PurePosixPath(part.file).with_suffix(""))
            if part.writes:
                files.append(folder.add(f"jobs/{path}", text, unique_stem=True))
            elif (
                any(self._left_of(piece, part) and not piece.statement.has("USE") for piece in part.pieces) or part.end
            ):
                folder.add(f"other/{path}", text)
        return folder, files

    def as_written(self) -> tuple[dict[str, str], list[str]]:
        """The scripts side by side, with no change but what keeps one's in-memory tables from another."""
        texts, files = {}, []
        for number, part in enumerate(self._parts):
            pieces = (each for each in part.pieces if not (each.key in self.local and each.statement.has("DROP")))
            file = f"{number:05}/{part.file}"
            texts[file] = "".join(each.text(temporary=self._homes.get(each) in self.local or None) for each in pieces)
            files += [file] * bool(part.writes)
        databases = "".join(f"CREATE DATABASE {name.sql};" for name in self._undeclared_databases())
        return texts | {"databases": databases}, files

    def moved_in(self, file: str) -> dict[Name, Name]:
        """The temporary tables of a script that are now declared in the default database."""
        return {
            piece.key[1]: home[1]
            for piece, home in self._homes.items()
            if piece.file == file and piece.key and piece.ddl and piece.ddl.temporary and home not in self.local
        }

    def _sort_out(self, part: Part) -> None:
        named = Counter(piece.key for piece in part.pieces if not piece.statement.has("DROP"))
        for piece in (each for each in part.pieces if each not in self._homes and not each.writes):
            if not (piece.ddl and piece.key):
                continue
            if not piece.ddl.temporary and piece.ddl.verb == "CREATE":
                self._homes[piece] = piece.key
                self.copies[piece.key].append(piece)
            elif piece.ddl.verb == "ALTER" and piece.ddl.kind == "table" and piece.key in self.copies:
                self._homes[piece] = piece.key
                self._alters[piece.key].append(piece)
            elif (
                piece.ddl.verb == "CREATE"
                and piece.ddl.kind == "table"
                and named[piece.key] == 1
                and not piece.references
            ):
                options = as_dict(next(option_lists(piece.statement), []))
                if options.get("connector", "hive") not in ("hive", "paimon"):
                    self._homes[piece] = home = ("table", replace(DEFAULT_DATABASE, object=piece.ddl.parts[-1]))
                    self.copies[home].append(piece)

    def _left_of(self, piece: Piece, part: Part) -> str:
        """What stays of it in its script."""
        home, moved = self._homes.get(piece), self.moved_in(part.file)
        if home and home not in self.local:
            return ""
        later = part.pieces[part.pieces.index(piece) :]
        clears_the_way = piece.statement.has("DROP") and any(
            e.key == piece.key and e.statement.has("CREATE") for e in later
        )
        is_shared = bool(part.writes) and setting_in(piece) in list(self.shared_settings.items())
        if clears_the_way or is_shared or self._is_idle_use(piece, later):
            return piece.above + (f"{piece.beside.strip()}\n" if piece.beside else "")
        return piece.text(moved, temporary=True if home and piece.statement.has("CREATE") else None)

    def _is_idle_use(self, piece: Piece, later: list[Piece]) -> bool:
        """One that only declarations needed, which have moved out."""
        if not piece.statement.has("USE") or piece.statement.has("USE MODULES"):
            return False
        for each in later[1:]:
            if each.statement.has("USE CATALOG"):
                return True
            if self._homes.get(each) in (None, *self.local) and each.statement.words[0] not in ("SET", "RESET"):
                return False
        return True

    def _in_scope(self, pieces: list[Piece]) -> Iterator[str]:
        scope = DEFAULT_DATABASE
        for piece in pieces:
            assert piece.ddl
            needed = DEFAULT_DATABASE if piece.ddl.temporary else piece.context.scope
            if piece.ddl.kind == "database":  # in its catalog's file, after any other
                use = f"USE CATALOG {identifier(needed.catalog)};\n" * (len(piece.ddl.parts) == 1)
            else:
                use = f"USE {needed.sql};\n\n" * (needed != scope and piece.ddl.kind != "catalog")
                scope = needed
            yield use + piece.text(self.moved_in(piece.file), temporary=False)

    def _lasts_for_a_session(self, key: Key) -> bool:
        catalog = self._start.catalogs.get(key[1].catalog)
        return bool(catalog and catalog.in_memory and key[1].object)

    def _undeclared_databases(self) -> set[Name]:
        pieces = [piece for part in self._parts for piece in part.pieces if not piece.left_out]
        used = {piece.context.scope for piece in pieces} | {key[1].parent for key in self.copies if key[1].object}
        catalogs = self._start.catalogs
        there = {key[1] for key in self.copies} | {catalog.default_database for catalog in catalogs.values()}
        there |= {Name(name, "default") for name, catalog in catalogs.items() if catalog.on_metastore}
        return {name for name in used - there if name.catalog in catalogs}

    def _shared_settings(self) -> Options:
        """Those that every job sets once, ahead of its INSERTs, each with its commonest value."""
        sets = []
        for job in self.jobs:
            pairs = [pair for piece in job.pieces if (pair := setting_in(piece))]
            counts, in_force = Counter(key for key, _ in pairs), job.writes[0].context.options
            resets = any(piece.statement.has("RESET") for piece in job.pieces)
            sets.append({key: value for key, value in pairs if counts[key] == 1 and key in in_force and not resets})
        keys = [key for key in sets[0] if all(key in each for each in sets) and key not in _PER_JOB] if sets else []
        commonest = {key: Counter(each[key] for each in sets).most_common(1)[0] for key in keys}
        return {key: value for key, (value, count) in commonest.items() if count > 1 and "${" not in value}


def setting_in(piece: Piece) -> tuple[str, str] | None:
    key, value = setting_of(piece.statement) if piece.statement.has("SET") and not piece.left_out else ("", None)
    return None if value is None else (key, value)
