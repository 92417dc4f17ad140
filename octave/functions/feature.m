% -*- texinfo -*-
% @deftypefn  {} {@var{n} =} feature ("numcores")
% Return the number of physical cores that this process may use.
%
% It follows the affinity mask, a container's quota and a scheduler's grant.
% @seealso{nproc, parpool}
% @end deftypefn

function value = feature (varargin)
  value = __parhive__ ("feature", varargin{:});
end
