% -*- texinfo -*-
% @deftypefn  {} {@var{job} =} createMatlabPoolJob (@var{cluster}, @dots{})
% The classic name of @code{createCommunicatingJob} with the type @qcode{"pool"}.
% @seealso{createCommunicatingJob}
% @end deftypefn

function job = createMatlabPoolJob (varargin)
  job = __parhive__ ("createCommunicatingJob", varargin{:}, "Type", "pool");
end
