% -*- texinfo -*-
% @deftypefn  {} {@var{future} =} parfevalOnAll (@var{fcn}, @var{outputs}, @dots{})
% @deftypefnx {} {@var{future} =} parfevalOnAll (@var{pool}, @var{fcn}, @var{outputs}, @dots{})
% As @code{parfeval}, but once on every worker.  Its outputs have a row for each.
% @seealso{parfeval, pctRunOnAll}
% @end deftypefn

function future = parfevalOnAll (varargin)
  future = __parhive__ ("parfevalOnAll", varargin{:});
end
