"""Loops that reduce each row and scale it by the result, written in many ways."""

from dataclasses import dataclass

from tests.targets.ascend.kernels import kernel


@dataclass(frozen=True)
class Rows:
    """A place is a buffer, the distance between rows, and the start, in elements."""

    trips: int | None = 8  # None: %n says
    lower: int = 0
    step: int = 1
    counter: str = "index"
    element: str = "f16"
    lanes: int = 256
    groups: int = 2
    reduction: str = "vcmax"
    active: int | None = None  # How many lanes the reduction counts
    weighted: bool = False  # Each row is first multiplied by one vector
    scale: tuple | None = ("scale", None, 0)
    out: tuple | None = ("out", None, 0)
    masked_out: bool = False
    carries: str = ""  # "offset" or "maximum"
    blocks: int = 0  # The trips of a loop around it
    before: str = ""
    inside: str = ""
    after: str = ""

    def _at(self, name, place, pitch):
        buffer, own_pitch, start = place
        pitch = pitch if own_pitch is None else own_pitch
        return (
            f"%{name}_row = arith.muli %row, %c{pitch} : index\n"
            f"%{name}_at = arith.addi %{name}_row, %c{start} : index\n"
        ), f"%{buffer}[%{name}_at]"

    def _body(self):
        lanes, groups, element = self.lanes, self.groups, self.element
        wide, short, mask = f"<{lanes}xf32>", f"<{groups}xf32>", f"<{lanes}xpred>"
        narrow = f"<{lanes}x{element}>"
        widen, shorten = (
            ("vinterpret_cast", "") if element == "f32" else ("vcvt", '{saturate = "SAT"}')
        )
        code, source = self._at("x", ("src", None, 0), lanes)
        code += f"""%h = vload {source} : *{element} -> {narrow}
        %x = {widen} %h : {narrow} -> {wide}\n"""
        x = "%x"
        if self.weighted:
            x = "%xw"
            code += f"""%w = vload %weights[%c0] : *f32 -> {wide}
            %xw = vmul %x, %w : {wide}, {wide} -> {wide}\n"""
        reassoc = ", reassoc" if self.reduction == "vcadd" else ""
        code += f"""%m = create_mask %c{self.active or lanes} : index -> {mask}
        %abs = vabs {x} : {wide} -> {wide}
        %top = {self.reduction} %abs, %m {{group = {groups}{reassoc}}} : {wide}, {mask} -> {short}
        %limit = vbrc %k : f32 -> {short}
        %s = vdiv %top, %limit : {short}, {short} -> {short}\n"""
        if self.scale:
            at, place = self._at("s", self.scale, groups)
            code += f"{at}vstore %s, {place}, %c1 {{group = {groups}}} : {short}, *f32\n"
        code += self.inside + "\n"
        if self.out:
            at, place = self._at("y", self.out, lanes)
            gate = (", %some", f", {mask}") if self.masked_out else ("", "")
            code += f"""{at}%all = vbrc %s {{group = {groups}}} : {short} -> {wide}
            %q = vmul {x}, %all : {wide}, {wide} -> {wide}
            %y = {widen} %q {shorten} : {wide} -> {narrow}
            %some = create_mask %c3 : index -> {mask}
            vstore %y, {place}{gate[0]} : {narrow}, *{element}{gate[1]}\n"""
        return code

    def _loop(self):
        short, type_ = f"<{self.groups}xf32>", self.counter
        start = f"""%lower = arith.constant {self.lower} : {type_}
        %step = arith.constant {self.step} : {type_}\n"""
        if self.trips is not None:
            upper = self.lower + (self.trips - 1) * self.step + 1
            start += f"%upper = arith.constant {upper} : {type_}\n"
        loop = f"scf.for %i = %lower to {'%n' if self.trips is None else '%upper'} step %step"
        typed = "" if type_ == "index" else f": {type_}"
        index = (
            "arith.addi %i, %c0 : index" if not typed else f"arith.index_cast %i : {type_} to index"
        )
        number = "%number" if self.carries == "offset" else "%index"
        first = "%first" if self.blocks else "%c0"
        head = f"%index = {index}\n%row = arith.addi {number}, {first} : index\n"
        body = head + self._body()
        if self.carries == "offset":
            return f"""{start}%rows = {loop} iter_args(%number = %c0) -> (index) {typed} {{
            {body}%next = arith.addi %number, %c1 : index
            scf.yield %next : index\n}}"""
        if self.carries == "maximum":
            return f"""{start}%least = vbrc %k : f32 -> {short}
            %most = {loop} iter_args(%so_far = %least) -> ({short}) {typed} {{
            {body}%next = vmax %so_far, %s : {short}, {short} -> {short}
            scf.yield %next : {short}\n}}
            vstore %most, %total[%c0] : {short}, *f32"""
        return f"{start}{loop} {typed} {{\n{body}}}"

    def kernel(self):
        loop = self._loop()
        if self.blocks:
            loop = f"""scf.for %block = %c0 to %c{self.blocks} step %c1 {{
            %first = arith.muli %block, %c32 : index\n{loop}\n}}"""
        return kernel(
            f"%src: *{self.element}, %scale: *f32, %out: *{self.element}, %weights: *f32,"
            f" %total: *f32, %n: {self.counter}",
            f"""%k = arith.constant 3.0 : f32
            pto.vecscope {{\n{self.before}\n{loop}\n{self.after}\n}}""",
        )


def random_rows(random):
    pick = random.choice
    lanes = pick((64, 128, 256))
    groups = pick((1, 2, 4, 8))
    return Rows(
        trips=pick((None, None, 2, 3, 4, 5, 8, 9)),
        lower=pick((0, 0, 1, 3)),
        step=pick((1, 1, 2, 3)),
        counter=pick(("index", "index", "i32")),
        element=pick(("f16", "bf16", "f32")),
        lanes=lanes,
        groups=groups,
        reduction=pick(("vcmax", "vcmin")),
        active=pick((None, None, None, lanes - 3)),
        weighted=pick((False, False, True)),
        scale=pick(
            (None, *(("scale", pitch, 0) for pitch in (None, None, 8, 9, 0, 1)), ("scale", None, 3))
        ),
        out=pick(
            (
                *(("out", pitch, 0) for pitch in (None, None, None, lanes + 16, lanes // 2, 0)),
                *(("src", None, start) for start in (0, 16, lanes)),
                ("out", None, 1),
            )
        ),
        masked_out=pick((False, False, False, True)),
        carries=pick(("", "", "", "offset", "maximum")),
        blocks=pick((0, 0, 0, 2, 3)),
    )


def normalised(width="%c256", pitch="%c256", target="%out", rows="%n"):
    """Two passes over each row, 64 lanes at a time. `%h` is there to be a run-time width."""
    masked = width == "%h"
    mask = "%left = arith.subi %h, %j : index\n%m = create_mask %left : index -> <64xpred>"
    return kernel(
        "%src: *f32, %out: *f32, %weights: *f32, %n: index, %h: index",
        f"""%zero = arith.constant 0.0 : f32
        pto.vecscope {{
        %every = create_mask %c64 : index -> <64xpred>
        scf.for %row = %c0 to {rows} step %c1 {{
          %start = arith.muli %row, {pitch} : index
          %none = vbrc %zero : f32 -> <64xf32>
          %tops = scf.for %j = %c0 to {width} step %c64 iter_args(%so_far = %none) -> (<64xf32>) {{
            %at = arith.addi %start, %j : index
            %x = vload %src[%at] : *f32 -> <64xf32>
            %next = vmax %so_far, %x : <64xf32>, <64xf32> -> <64xf32>
            scf.yield %next : <64xf32>
          }}
          %top = vcmax %tops, %every : <64xf32>, <64xpred> -> <1xf32>
          %root = vsqrt %top : <1xf32> -> <1xf32>
          %all = vbrc %root : <1xf32> -> <64xf32>
          scf.for %j = %c0 to {width} step %c64 {{
            %at = arith.addi %start, %j : index
            %x = vload %src[%at] : *f32 -> <64xf32>
            %w = vload %weights[%j] : *f32 -> <64xf32>
            %y = vmul %x, %all : <64xf32>, <64xf32> -> <64xf32>
            %z = vmul %y, %w : <64xf32>, <64xf32> -> <64xf32>
            {mask if masked else ""}
            vstore %z, {target}[%at]{", %m" * masked} : <64xf32>, *f32{", <64xpred>" * masked}
          }}
        }}
        }}""",
    )
