% -*- texinfo -*-
% @deftypefn  {} {@var{tf} =} exist (@var{C})
% @deftypefnx {} {@var{tf} =} exist (@var{C}, @var{workers})
% Return true for each worker on which a Composite has a value.
% @seealso{Composite}
% @end deftypefn

function tf = exist (C, workers)
  tf = logical (__parhive__ ("exist", C));
  if (nargin > 1)
    tf = tf(workers);
  end
end
