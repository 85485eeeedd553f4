<%
import json
from pathlib import Path
from compiler.lower.images.formats import from_spirv
kinds = json.loads(Path(grammar).read_text(encoding="utf-8"))["operand_kinds"]
formats = next(kind for kind in kinds if kind["kind"] == "ImageFormat")["enumerants"]
%>\
% for entry in formats:
% if from_spirv(entry["enumerant"]):
{${entry["value"]}, ${from_spirv(entry["enumerant"]).initializer}},  // ${entry["enumerant"]}
% endif
% endfor
