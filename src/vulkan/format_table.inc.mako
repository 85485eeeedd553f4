<% from compiler.lower.images.formats import FORMATS %>\
% for entry in FORMATS:
{VK_FORMAT_${entry.name}, ${entry.initializer}},
% endfor
