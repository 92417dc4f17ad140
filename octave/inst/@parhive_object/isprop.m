% -*- texinfo -*-
% @deftypefn  {} {@var{tf} =} isprop (@var{objects}, @var{name})
% Return true for each object that has the property @var{name}.
% @end deftypefn

function tf = isprop (objects, name)
  tf = repmat (__parhive__ ("isprop", objects, name), size (objects));
end
