% -*- texinfo -*-
% @deftypefn {} {@var{tf} =} isUnderlyingType (@var{D}, @var{name})
% The newer name of @code{isaUnderlying}.
% @seealso{underlyingType}
% @end deftypefn

function tf = isUnderlyingType (array, name)
  tf = builtin ("isaUnderlying", array, name);
end
