% -*- texinfo -*-
% @deftypefn  {} {@var{job} =} dfevalasync (@var{fcn}, @var{outputs}, @var{x1}, @dots{})
% As @code{dfeval}, but return the job as soon as it is submitted.
% @seealso{dfeval, wait, getAllOutputArguments}
% @end deftypefn

function job = dfevalasync (varargin)
  job = __parhive__ ("dfevalasync", varargin{:});
end
