package httpdoor

import (
	"net/http"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/doctor"
)

func init() {
	examine := newRoute(api.Doctor, func(d *Door, r *Request, in api.DoctorRequest) error {
		r.reply(http.StatusOK, d.Doctor.Examine(r.Context(), doctor.Request{DoctorRequest: in, Caller: r.Caller, Origin: r.Origin, Admin: d.isAdmin(r)}))
		return nil
	})
	examine.isRun = true
	routes = append(routes, examine)
}
